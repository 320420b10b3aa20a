"""Density maps and hot spots."""
