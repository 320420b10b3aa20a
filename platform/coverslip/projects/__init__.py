"""Projects with their classes, cases and members, and who may see what."""
