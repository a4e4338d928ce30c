"""Judging designs."""
