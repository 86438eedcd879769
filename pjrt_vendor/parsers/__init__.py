"""Readers of C headers and protos."""
