"""Calling a slide positive, negative or undetermined."""
