"""Benchmarks beside the peers. Run `python -m benches --help`."""
