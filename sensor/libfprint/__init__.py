"""USB readers that give images, through libfprint."""
