"""Applications on real frameworks, whose recordings are in `../recordings`."""
