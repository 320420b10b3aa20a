"""Maps every class of tissue, from strokes or whole outlines. docs/methods.md describes how."""
