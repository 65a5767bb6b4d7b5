"""Seeded fingerprints of nobody, for the demo, the tests and training."""
