"""Counts fungi in focal stacks, and tells their types."""
