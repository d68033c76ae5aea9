"""Checks from Python. The command line and the pytest plugin stand on this package."""
