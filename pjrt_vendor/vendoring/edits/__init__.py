"""The edits that turn upstream's files into the project's."""
