"""The report of an upgrade or a diff, and its renderers."""
