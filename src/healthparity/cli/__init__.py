"""Flags in, a summary and an exit code out. No statistics happen here."""

from healthparity.cli.app import main

__all__ = ["main"]
