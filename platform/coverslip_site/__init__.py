"""Settings, URLs, the command line and the demo."""
