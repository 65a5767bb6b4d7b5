"""Trained models in, the tables and the plot of docs/accuracy.md out."""
