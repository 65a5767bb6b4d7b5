"""Answers about known prints in, error rates out."""
