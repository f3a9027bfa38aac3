"""Tuned array code with no state."""
