"""XLA's files and ZML's releases, read through git."""
