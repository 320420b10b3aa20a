"""Synthetic projects of any size, and a walk over every route in them. Import these once Django is set up."""
