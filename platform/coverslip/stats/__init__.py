"""Statistics. No Django."""
