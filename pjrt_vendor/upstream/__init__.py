"""Read upstream's files and history through git."""
