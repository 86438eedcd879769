"""HTTP, GitHub's API and the package index."""
