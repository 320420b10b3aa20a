"""The first part of the method: it outlines parasites of any stage."""
