"""Writing files safely, and checking them later."""
