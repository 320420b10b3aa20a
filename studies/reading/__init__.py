"""A reader's pages and votes."""
