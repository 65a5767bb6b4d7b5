"""The rules of enrolling, identifying, verifying and deleting."""
