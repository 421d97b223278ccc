"""The model that goes to a clinic."""
