"""The code that starts each benchmarked program, times it and saves the figures.

One measurement goes through these files in order:

    session.py   keeps a suite's data and results, and lets the programs take turns
    prepare.py   writes the data and the model's settings to a folder (see workload.py)
    launch.py    starts a new Python process for the measurement
    worker.py    runs in that process, and calls the function that is timed
    record.py    saves the figures as JSON
"""
