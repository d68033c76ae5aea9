"""A proxy for one endpoint: it watches, records and, on request, repairs."""
