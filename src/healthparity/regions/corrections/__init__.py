"""`audit corrections` and `correct`: what a case correction does to counts and forecasts."""
