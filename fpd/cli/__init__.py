"""The fpd command."""
