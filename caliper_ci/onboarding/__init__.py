"""`init` and `doctor`, and the files that they write."""
