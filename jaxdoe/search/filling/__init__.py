"""Space-filling designs: in a space, and from a table."""
