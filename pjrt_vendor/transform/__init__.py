"""Edits to file contents: bytes in, bytes out."""
