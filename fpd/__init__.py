"""A fingerprint daemon for small Linux boards."""
