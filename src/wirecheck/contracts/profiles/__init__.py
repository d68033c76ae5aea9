"""What one client sends, with its words taken out, and the conversation that tests a server with it."""
