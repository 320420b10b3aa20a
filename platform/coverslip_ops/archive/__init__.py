"""A whole project as one file, which another installation imports."""
