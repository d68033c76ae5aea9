"""Probes of the wire of Anthropic's Messages API."""
