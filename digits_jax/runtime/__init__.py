"""Devices, processes, the compile cache, the clock and interrupts."""
