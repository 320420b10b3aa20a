"""Notes on spots, shapes, slides and cases, with replies, mentions and open questions."""
