"""Find out whether a plugin runs here, and why not."""
