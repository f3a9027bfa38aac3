"""Turns the record of a benchmark suite into tables and plots. Nothing here takes a measurement.

markdown.py    a whole record as a Markdown page
*_tables.py    the tables of each suite
cells.py       the text of one cell, such as a median or a speed-up
plot.py        accuracy against time
docs.py        the tables and plots in the project's own documentation
"""
