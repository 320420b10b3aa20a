"""Find more like this: the places on the training slides that look most like one shape."""
