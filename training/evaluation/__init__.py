"""Cross-validation, and the tables and charts of any evaluation."""
