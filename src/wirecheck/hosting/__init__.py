"""What the mock and the proxy share: ASGI helpers, and a server on loopback."""
