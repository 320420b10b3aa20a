"""Background jobs: queueing them, running them on workers, and their pages."""
