"""The model card, and the checklist beside it."""
