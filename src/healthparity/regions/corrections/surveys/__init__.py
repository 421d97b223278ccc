"""Whether a correction can be believed: on its face, and against surveys of infection."""
