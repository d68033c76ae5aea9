"""Acts as the client and the upstream of a gateway, and finds what it changes."""
