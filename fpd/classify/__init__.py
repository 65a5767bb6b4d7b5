"""A ridge flow in, a verdict on its Henry class out."""
