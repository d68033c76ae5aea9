"""Whether padded counts are found, and true ones left alone."""
