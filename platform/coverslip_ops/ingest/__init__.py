"""Importing batches of slides and tables of labels."""
