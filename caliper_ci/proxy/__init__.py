"""Holds the real model key, so that no attempt has to."""
