"""Batched fits: many small models at once, from arrays."""
