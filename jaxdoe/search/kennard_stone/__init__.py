"""Kennard-Stone on a table of any length."""
