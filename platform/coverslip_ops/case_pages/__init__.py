"""The page of a case, its printable report, its slides side by side, and their label images."""
