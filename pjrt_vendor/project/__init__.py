"""The config, the lock, and the one writer of a user's files."""
