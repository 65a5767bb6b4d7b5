"""Labelled prints in, trained models and their measured accuracy out."""
