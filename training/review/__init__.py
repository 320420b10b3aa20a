"""The review queue: spots are chosen with each prediction, taken by one person, and answered."""
