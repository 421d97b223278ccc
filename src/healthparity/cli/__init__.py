"""Flags in, a summary and an exit code out. No statistics happen here."""

from healthparity.cli.exits import main, program

__all__ = ["main", "program"]
