import sys

from healthparity.cli import program

sys.exit(program())
