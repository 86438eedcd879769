"""GitHub Actions: workflows, the matrix and annotations."""
