"""The repairs of the Responses API."""
