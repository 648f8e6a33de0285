import sys

from swinggate_host.cli import main

sys.exit(main())
