"""Applying a function to many items in several threads at once.

Only one thread at a time can run Python code. So threads help only with a function that spends its
time outside Python, as those of NumPy, JAX and Pillow do.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ITEMS_AHEAD_PER_THREAD = 2


def map_in_threads(
    function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Iterator[_Result]:
    """Do the same as `map(function, items)`, in several threads.

    `ThreadPoolExecutor.map` would take all of the items at the start. This takes only a few ahead
    of the results, so that large items aren't all in memory at once, and an error is raised soon.

    Args:
        function: The function to call on each item.
        items: The items, which may come from a generator.
        threads: How many threads to use.

    Yields:
        Each item's result, in the order of the items.
    """
    submitted: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            submitted.append(pool.submit(function, item))
            if len(submitted) >= _ITEMS_AHEAD_PER_THREAD * threads:
                oldest = submitted.popleft()
                yield oldest.result()
        for future in submitted:
            yield future.result()
