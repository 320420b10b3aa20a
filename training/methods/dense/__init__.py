"""What the methods share whose network gives a value for each pixel: its recipe, patches, training and prediction."""
