"""What all endpoints and pages share."""
