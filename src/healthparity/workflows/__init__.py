"""The list of commands, and those that build on saved results or on other commands."""
