"""Erasing a patient's case or slide, and deleting a project."""
