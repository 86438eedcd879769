"""One module per job, each a list of steps."""
