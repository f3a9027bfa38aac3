"""The steps, the loop and what fitting returns."""
