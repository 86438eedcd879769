"""Host arrays on their way to and from a plugin, without NumPy."""
