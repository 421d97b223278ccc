"""Audits of people: one folder a command, on the sample and the walk that they share."""
