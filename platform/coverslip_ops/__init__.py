"""Features that draw on slides, annotations, training and studies together."""
