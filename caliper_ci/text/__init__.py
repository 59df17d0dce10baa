"""Plain text: patterns, clipping and redaction."""
