"""Files and frames in, typed columns out. This is the only place that parses."""
