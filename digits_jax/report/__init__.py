"""Showing results to people: tables, figures, pictures of data, and each run's HTML page.

Matplotlib is slow to import. Only `canvas`, `curves`, `figures`, `line_grid`, `reader_figures` and
`page` need it, so import those only at the point where something is drawn.
"""
