"""Frames from scanners, image files and synthetic fingers."""
