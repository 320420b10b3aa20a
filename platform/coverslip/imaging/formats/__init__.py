"""Tells a file's format, and reads those that neither OpenSlide nor libvips does. Each reader gives a `SourceImage`."""
