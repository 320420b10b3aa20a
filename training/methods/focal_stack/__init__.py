"""Counting fungi in focal stacks."""
