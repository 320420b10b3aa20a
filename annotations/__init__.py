"""Shapes, labels and their history."""
