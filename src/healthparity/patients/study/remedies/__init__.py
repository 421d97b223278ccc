"""Ways to mend a gap, and how they compare."""
