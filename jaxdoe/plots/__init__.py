"""Figures, from plain arrays and names. Each draws on `ax`, or on new axes, and returns it."""
