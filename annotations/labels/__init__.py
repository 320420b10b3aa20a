"""People's answers about slides and objects."""
