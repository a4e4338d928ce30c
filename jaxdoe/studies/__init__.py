"""Comparing design strategies over many replicates."""
