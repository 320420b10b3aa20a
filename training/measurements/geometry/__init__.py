"""Measuring in level-0 pixels, and the figures that follow from it. No Django."""
