"""Results and caches, as plain JSON."""
