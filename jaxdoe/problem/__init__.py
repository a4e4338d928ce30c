"""The statistics: candidates, criteria, priors, blocks, regions and the model's error."""
