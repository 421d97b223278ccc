"""`audit multiclass`: a choice among several classes or grades, by group."""
