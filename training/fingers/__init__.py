"""Trains the network that tells two touching fingers from one."""
