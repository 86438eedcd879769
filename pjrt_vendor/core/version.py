"""The version of pjrt-vendor."""

__version__ = "0.1.0"
