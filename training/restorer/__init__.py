"""Trains the restorer: `python -m training.restorer DATA`."""
