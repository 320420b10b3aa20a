"""Random forests that find parasites in blood films and tell their stages."""
