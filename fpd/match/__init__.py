"""A ridge map in, a template out; templates in, scores out."""
