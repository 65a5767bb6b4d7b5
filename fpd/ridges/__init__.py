"""A frame in, a map of its ridges out."""
