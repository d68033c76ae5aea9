"""Runs a program against the mock, once for each fault, and judges what it does."""
