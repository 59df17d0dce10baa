"""Commands. Each parses, calls a job and prints; heavy modules are imported only by those that use them."""
