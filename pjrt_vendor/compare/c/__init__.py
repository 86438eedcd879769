"""Compare two versions of a C interface."""
