"""Groups, gaps, verdicts and findings. This is the only place that compares groups."""
