"""Slide readers, coordinates and tissue detection. No Django."""
