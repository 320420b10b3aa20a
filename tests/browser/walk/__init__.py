"""A random walk of two people through one project. `test_random_walk.py` runs it."""
