"""Studies of the Cox model."""
