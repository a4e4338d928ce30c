"""The search for an exact optimal design."""
