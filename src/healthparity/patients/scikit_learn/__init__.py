"""A scorer and estimators for scikit-learn."""
