"""What each GitHub event does."""
