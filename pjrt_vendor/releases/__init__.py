"""Releases of plugins, and what each was built from."""
