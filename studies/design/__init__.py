"""Designing, opening and closing a study."""
