"""The key proxy. It holds the real model key, so that no attempt has to."""
