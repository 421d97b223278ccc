"""Numbers and verdicts as sentences. Nothing here computes a statistic or judges one."""
