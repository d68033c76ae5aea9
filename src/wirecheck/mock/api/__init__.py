"""OpenAI's request and reply formats, on either side of the toy model."""
