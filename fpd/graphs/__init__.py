"""A ridge flow in, graphs of it and distances between them out."""
