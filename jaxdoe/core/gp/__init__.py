"""The maths of the "gp" estimator: a Gaussian process that averages over its own settings.

`features` turns rows of factors into places, `kernel` gives the covariance between places,
`inference` learns the kernel's weights and predicts, and `selection` chooses runs.
"""
