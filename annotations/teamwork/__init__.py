"""Dividing a project's slides among its team."""
