"""`monitor`: a model over time, with false alarms held down over every look."""
