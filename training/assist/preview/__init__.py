"""What a model would make of the strokes so far, in the view."""
