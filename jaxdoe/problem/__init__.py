"""The user's description of a problem, checked and turned into well-conditioned arrays."""
