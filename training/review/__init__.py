"""The review queue: items are chosen with each prediction, handed out to one person, and answered."""
