"""The reference mock: a toy language model behind OpenAI's API, and named faults around it."""
