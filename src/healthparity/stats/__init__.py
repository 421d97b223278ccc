"""Arrays in, numbers out: estimates, intervals and tests."""
