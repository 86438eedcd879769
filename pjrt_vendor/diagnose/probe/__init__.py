"""Load and call a plugin in a child process, where a crash or a hang does no harm."""
