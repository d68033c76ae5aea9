"""Requests that nobody wrote by hand: forms, awkward values and pairs, many to a request."""
