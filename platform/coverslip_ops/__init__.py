"""Features that span all the others."""
