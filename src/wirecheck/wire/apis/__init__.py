"""One dialect for each API: how it writes a prompt, and how its replies are read."""
