"""Keep a project's headers, protos and generated files at its pin."""
