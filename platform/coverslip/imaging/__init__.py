"""Slide readers, coordinates, tiles, tissue detection and the conversion of images into slides. No Django."""
