"""Importing and exporting models, and exporting training sets and predictions."""
