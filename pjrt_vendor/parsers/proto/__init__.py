"""Read protos, through protoc."""
