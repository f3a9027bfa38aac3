"""The benchmark harness. Run it with `python -m benchmarks.run`."""
