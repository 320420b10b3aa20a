"""A U-Net for fungi in tissue sections. docs/methods.md gives its source and where it departs from it."""
