"""The kinds of outcome, one file each, behind `interface.Outcome`."""
