"""Standard files that hold finger images, each with its position and resolution."""
