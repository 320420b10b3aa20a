"""Learning methods behind one interface, and the machinery they share. No Django."""
