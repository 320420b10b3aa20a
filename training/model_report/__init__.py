"""The report of a model version, for a paper: its cohort, annotations, results and methods."""
