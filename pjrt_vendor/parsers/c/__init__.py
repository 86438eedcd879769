"""Read C headers, through pcpp and pycparser."""
