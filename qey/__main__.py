import sys

from qey.cli import main

sys.exit(main())
