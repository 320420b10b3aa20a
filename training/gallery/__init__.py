"""The gallery: a grid in which many objects, or many images, are labelled quickly."""
