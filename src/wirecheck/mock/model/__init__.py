"""The toy language model. It knows nothing of HTTP or of any one API."""
