"""Models, training sets and predictions on their way to and from other projects and tools."""
