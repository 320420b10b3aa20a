"""The export of slides, shapes and tables under pseudonyms, and its key."""
