"""The repairs of Anthropic's Messages API."""
