"""The outline of the object under a click, or in a box."""
