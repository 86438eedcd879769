"""`doctor`: its checks, one module for each subject. `examine` runs them in order."""
