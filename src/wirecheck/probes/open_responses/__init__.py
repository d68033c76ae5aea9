"""What the Open Responses specification demands beyond what OpenAI does."""
