"""The programs that the benchmarks time: digits_jax, and the same work in other libraries.

`catalogue.py` lists them. Each runs in a process of its own, in which one of its functions is
called, usually with a `Workload`: the data and settings that all the programs share.

A function that is named `train` reports the end of each epoch, and `harness/worker.py` times it.
Any other function times itself, and returns figures under the keys that `harness/record.py` lists.

Other libraries' baselines import nothing from digits_jax, so that they don't pay for loading JAX.
"""
