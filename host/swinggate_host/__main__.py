from swinggate_host.cli import run

run()
