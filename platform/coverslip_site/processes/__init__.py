"""The processes of a running installation: web server, workers, and the command that keeps them alive."""
