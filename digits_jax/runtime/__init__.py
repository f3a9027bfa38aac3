"""How the code runs on a machine: devices, processes, threads, memory, timing and Ctrl-C.

Nothing in this package knows about digits or models.
"""
