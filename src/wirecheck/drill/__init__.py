"""Runs a program against the mock, once for each trouble, and judges what it does."""
