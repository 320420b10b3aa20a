"""Shapes and their revisions."""
