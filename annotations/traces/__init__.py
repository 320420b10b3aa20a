"""The trace of where each person has looked on a slide."""
