"""Stands on both sides of a gateway, and finds what it changes."""
