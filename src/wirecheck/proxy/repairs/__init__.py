"""What the proxy changes in requests and replies. No I/O."""
