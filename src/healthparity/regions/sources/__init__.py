"""The published layouts of counts, populations and forecasts."""
