"""The evidence page and the manifest."""
