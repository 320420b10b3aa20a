"""One module for each exchange format. No Django."""
