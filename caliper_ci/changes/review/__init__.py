"""The free checks of a changed skill's files. Each reports only what the change brought."""
