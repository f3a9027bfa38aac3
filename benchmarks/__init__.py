"""Benchmarks that time digits_jax, alone and against other libraries.

Start them with `python -m benchmarks.run`. docs/benchmarks.md describes the method.

Three words are used throughout:

- A *workload* is the work that is timed: some data, and a model with its settings.
- A *baseline* is a program that does a workload, such as a PyTorch script. digits_jax is entered
  in the same way as the programs that it is compared with.
- A *suite* is a set of measurements that one command takes.

Each part below imports only the parts that are listed after it:

    run.py       the command that runs a suite
    publish.py   the command that copies the recorded results into the docs
    reporting/   tables and plots of the measurements
    suites/      which baselines are timed on which workloads
    baselines/   the programs that are timed
    harness/     the code that starts a program, times it and saves the figures

results/ holds the recorded measurements that the docs show.
"""
