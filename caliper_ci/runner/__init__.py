"""One attempt, and the scheduler that decides which to run next."""
