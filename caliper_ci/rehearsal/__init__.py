"""A scripted model on loopback, for real agent CLIs to talk to. It sees only their HTTP requests."""
