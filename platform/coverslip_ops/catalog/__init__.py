"""The lists of projects, slides and cases, and corrections to them."""
