"""Running a version on slides, and the calls that follow."""
