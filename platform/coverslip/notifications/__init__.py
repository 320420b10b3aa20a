"""Telling people what has happened, in the site and by mail."""
