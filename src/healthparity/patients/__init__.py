"""Audits of people: classifiers, continuous predictions, cut-offs and the study."""
