"""Real clients against the mock's faults: the oracle that the client contracts are held to."""
