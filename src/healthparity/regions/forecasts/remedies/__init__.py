"""Models that are made from others, out of the past only, and whether to use them."""
