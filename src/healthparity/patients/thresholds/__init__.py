"""Cut-offs that meet a fairness criterion: the search, the rule, and its cost."""
