"""The version of healthparity."""

VERSION = "1.0.0"
