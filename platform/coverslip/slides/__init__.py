"""Slides: uploading and importing them, serving their pictures, and hiding them from blind readers."""
