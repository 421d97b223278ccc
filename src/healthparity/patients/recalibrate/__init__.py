"""Risks made right for each group, where new rows show that this helps."""
