"""The package, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*words, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_installed_command_runs(route, tmp_path):
    source, home = tmp_path / "source", tmp_path / "home"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "tests", "*.egg-info", "__pycache__"))
    if route == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, cwd=source)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]):
            call("git", *words, cwd=source)
        wanted = f"git+{source.as_uri()}"
    venv.create(home)
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    call(sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-deps", wanted, cwd=tmp_path)
    shutil.rmtree(source, ignore_errors=True)
    # It borrows this environment's libraries. Their folder's own .pth files, which lead to the checkout, are not read.
    site = next(home.rglob("site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def swinggate(*words):
        return call(scripts / "swinggate", *words, cwd=tmp_path)

    assert call(scripts / "python", "-c", "import swinggate; print(swinggate.__file__)", cwd=tmp_path).startswith(
        str(home)
    )
    assert "operating" in swinggate("demo") and (tmp_path / "swinggate-demo.html").exists()
    (tmp_path / "in.csv").write_text("t_ms,value\n0,1\n1000,2\n2000,3\n")
    swinggate("simulate", "in.csv", "--time", "t_ms", "--time-unit", "ms", "--deviation", "1.5", "-o", "out.sqlite")
    swinggate("export", "out.sqlite", "-o", "kept.csv")
    assert len((tmp_path / "kept.csv").read_text().splitlines()) == 3
    swinggate("init", "gateway.toml")
    assert "Heap" in swinggate("check", "gateway.toml")
    swinggate("serve", "gateway.toml", "--duration", "200ms")
    assert "[Service]" in swinggate("collect", "--port", "somewhere", "--db", "site.sqlite", "--print-unit")


def test_every_package_is_in_the_wheel():
    listed = (ROOT / "pyproject.toml").read_text()
    for marker in (path for top in ("firmware", "sim", "host") for path in (ROOT / top).rglob("__init__.py")):
        assert f'"{".".join(marker.relative_to(ROOT).parts[1:-1])}"' in listed
