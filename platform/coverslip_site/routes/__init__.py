"""Addresses by subject. Each module has `API` (under /api/) and `PAGES`."""
