"""Commands that take whole projects and models out, and bring them in again."""
