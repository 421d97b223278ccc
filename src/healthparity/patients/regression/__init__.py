"""`audit regression`: a continuous prediction's errors, by group."""
