"""The gallery: labelling many objects, or many images, about as fast as one can look."""
