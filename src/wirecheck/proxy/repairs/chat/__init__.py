"""The repairs of Chat Completions."""
