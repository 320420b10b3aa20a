"""The worklist of unlabelled slides, and the time that screening saves."""
