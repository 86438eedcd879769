"""Getting plugins, reading them and running them."""
