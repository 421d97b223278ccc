"""Forecasts of the counts before and after a correction, and their scores."""
