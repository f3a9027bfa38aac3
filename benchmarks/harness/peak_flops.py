"""Measures peak FLOP/s: the most floating-point operations that this machine does in a second.

A large matrix product keeps a processor fully busy, so its rate is the best that any workload can
hope for. The tables show each program's own rate as a share of it.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np

_SIDE = 2048
_REPEATS = 15


def measure() -> dict[str, float]:
    """Time a large float32 matrix product, in JAX and in NumPy.

    Returns:
        Under "flops", the operations a second of the fastest product.
    """
    matrix = np.ones((_SIDE, _SIDE), np.float32)
    seconds = []
    for operand in (jnp.asarray(matrix), matrix):
        for _ in range(_REPEATS):
            start = time.perf_counter()
            jax.block_until_ready(operand @ operand)
            seconds.append(time.perf_counter() - start)
    # Each of the side x side results takes `_SIDE` multiplications and as many additions.
    operations = 2 * _SIDE**3
    return {"flops": operations / min(seconds)}
