"""What the assistant does for this tool."""

SERVICES = ()
