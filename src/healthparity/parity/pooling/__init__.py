"""From the figures of several sites to pooled ones. It needs no patient's row."""
