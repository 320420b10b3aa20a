"""Training rounds: proposing, starting and running one."""
