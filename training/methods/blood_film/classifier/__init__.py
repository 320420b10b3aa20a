"""The second part of the method: it tells life stages, white cells and debris apart."""
