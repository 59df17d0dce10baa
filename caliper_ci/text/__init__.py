"""Tools for plain text: decoding, patterns, clipping and redaction."""
