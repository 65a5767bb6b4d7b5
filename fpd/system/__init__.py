"""fpd as a system service: installing it, and finding out what is wrong with it."""
