"""Probes of the bill: whether the counts are true, and whether they are of what was sent."""
