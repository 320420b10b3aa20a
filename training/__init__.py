"""Rounds, model versions and predictions."""
