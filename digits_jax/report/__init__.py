"""Showing saved runs: their figures, the page that holds them, and comparisons."""
