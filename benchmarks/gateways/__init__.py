"""Real gateways in front of the mock, as a test of `check` and `gateway`."""
