"""Several hosts at work, while their processes are killed and their links are cut and delayed."""
