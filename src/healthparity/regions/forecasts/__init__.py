"""The audit of anyone's forecasts: read, score, select, and compare by group."""
