"""The version of healthparity."""

VERSION = "0.1.0.dev0"
