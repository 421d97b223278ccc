import sys

from healthparity.cli import main

sys.exit(main())
