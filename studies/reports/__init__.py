"""The report of a reader study: its sentences, figures and tables."""
