"""Live help while drawing: outlines from a click, the live preview, and places that look alike."""
