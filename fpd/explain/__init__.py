"""A frame in, a picture of every stage of its classification out."""
