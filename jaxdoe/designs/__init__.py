"""One module for each way to choose runs."""
