"""Git, and read-only views of a repository's or a folder's files."""
