"""The simulations behind docs/validity.md, in a file for each kind of audit."""
