"""`run` and `demo`: the only code that knows every command."""
