"""Models: from the factors of a run to its terms."""
