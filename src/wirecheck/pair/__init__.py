"""One request sent two ways, and shrunk to what makes the difference."""
