"""Annotation files into and out of projects."""
