"""The "gp" estimator on plain arrays: a source's surface, a prior, its fit and its designs."""
