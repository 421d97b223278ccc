"""Audits of places: case corrections and forecasts."""
