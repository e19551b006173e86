"""Planning, making, testing and deleting accounts."""
