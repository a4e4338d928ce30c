"""The search for optimal weights, and for the proof that they are."""
