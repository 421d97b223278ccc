"""Refits that tell systematic bias from sampling bias."""
