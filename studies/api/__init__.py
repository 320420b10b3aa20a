"""Endpoints for designing a study, for reading it, and for its results."""
