"""A verdict on each claim of the two papers."""
