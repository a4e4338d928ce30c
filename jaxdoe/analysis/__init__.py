"""Judging designs, and learning from responses."""
