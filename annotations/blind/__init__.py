"""Blind outlining: assignments, their comparison, and adopting a consensus."""
