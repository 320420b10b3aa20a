"""Counts of objects, and cell sizes."""
