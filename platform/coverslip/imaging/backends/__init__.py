"""The libraries that decode slide files, each behind `protocol.SlideBackend`. `registry` chooses one for a file."""
