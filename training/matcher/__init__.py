"""Trains the matcher: `python -m training.matcher DATA`."""
