"""`audit alerts`: an alarm that scores each encounter many times, by group."""
