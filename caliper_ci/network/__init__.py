"""What a box may reach, and the one way out that it is given."""
