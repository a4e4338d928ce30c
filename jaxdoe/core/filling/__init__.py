"""Criteria for designs with no model, and the kernels that search by them."""
