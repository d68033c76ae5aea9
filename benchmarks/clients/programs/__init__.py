"""Programs on the real clients. They run in the clients' own environment, and import nothing of wirecheck."""
