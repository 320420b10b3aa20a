"""CSV and xlsx tables. No Django."""
