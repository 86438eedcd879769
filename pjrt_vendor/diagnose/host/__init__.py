"""What this machine has: its system, its libraries and its GPUs."""
