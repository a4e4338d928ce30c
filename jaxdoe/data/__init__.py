"""The user's tables and arguments, checked and turned into numbers."""
