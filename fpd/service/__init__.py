"""The classifier and matcher daemons."""
