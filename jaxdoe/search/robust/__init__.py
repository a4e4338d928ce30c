"""The search for a batch of runs with a low integrated risk."""
