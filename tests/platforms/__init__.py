"""The product on other platforms, emulated on x86-64 Debian: see docs/platforms.md."""
