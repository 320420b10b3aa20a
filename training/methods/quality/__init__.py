"""Whether a model can judge a slide: its appearance, compared with that of the slides that the model learnt from."""
