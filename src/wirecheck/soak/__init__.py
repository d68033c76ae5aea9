"""Many realistic requests, to learn how often an endpoint fails and how fast it is."""
