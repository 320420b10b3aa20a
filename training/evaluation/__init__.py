"""Scoring versions on the test cases, cross-validation, and the tables and charts of any evaluation."""
