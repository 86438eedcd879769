"""What the tests, the demo and the benchmarks share. No part of the installed package."""
