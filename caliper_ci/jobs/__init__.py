"""The jobs that commands and events start, each from its inputs to its result."""
