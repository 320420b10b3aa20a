"""What the team does each day, across features: each person's own work, and choosing slides to give out."""
