"""NVIDIA's rules for GPUs, and the wheels of its toolkit."""
