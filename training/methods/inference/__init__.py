"""Loading a model and running it over a whole slide."""
