"""`audit classifier`: a model's scores or decisions, by group."""
