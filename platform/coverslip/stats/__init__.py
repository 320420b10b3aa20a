"""Statistics. No Django. For a reader study, start with `study` and `analysis`; see docs/statistics.md."""
