"""B3 benchmark: write a true value and a false value, and measure which one the store keeps."""
