"""What any part of the program may need. Nothing here knows of XLA, ZML or NVIDIA."""
