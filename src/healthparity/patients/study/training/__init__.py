"""From features to a fitted, calibrated model."""
