"""Finding the points that lie within a given distance of each of many query points.

Comparing every query with every point is too slow for whole data sets. So the queries are halved
along one axis, and each half keeps only the points that are within its reach along that axis. This
is repeated until few queries are left. It is the idea of a k-d tree. SciPy has such a tree, but
importing it takes longer than this search takes to run.
"""

import numpy as np
from numpy.typing import NDArray

from digits_jax.ops.sampling import sample_evenly

_FEW_QUERIES = 128  # This many queries or fewer are simply compared with every point.
_AXIS_SAMPLE = 64  # The axis to halve along is chosen from at most this many queries.


def find_first_within_radius(
    queries: NDArray[np.float32],
    points: NDArray[np.float32],
    point_ids: NDArray[np.intp],
    radius: float,
    not_found: int,
) -> NDArray[np.intp]:
    """For each query, find the point with the lowest id among those that are near it.

    Args:
        queries: The vectors to search around, one in each row.
        points: The vectors to search among, one in each row.
        point_ids: A number for each point.
        radius: The greatest Euclidean distance that counts as near.
        not_found: The result for a query that has no point near it. It must be above every id.

    Returns:
        An id, or `not_found`, for each query.
    """
    first = np.full(len(queries), not_found)
    if not len(queries) or not len(points):
        return first
    if len(queries) <= _FEW_QUERIES:
        return _compare_every_pair(queries, points, point_ids, radius, not_found)

    sample = sample_evenly(queries, _AXIS_SAMPLE)
    axis = sample.std(axis=0).argmax()  # Halve where the queries are most spread out.
    coordinates = np.ascontiguousarray(points[:, axis])
    for half in np.array_split(np.argsort(queries[:, axis]), 2):
        lowest = queries[half[0], axis] - radius
        highest = queries[half[-1], axis] + radius
        in_reach = np.flatnonzero((coordinates >= lowest) & (coordinates <= highest))
        first[half] = find_first_within_radius(
            queries[half], points.take(in_reach, axis=0), point_ids[in_reach], radius, not_found
        )
    return first


def _compare_every_pair(
    queries: NDArray[np.float32],
    points: NDArray[np.float32],
    point_ids: NDArray[np.intp],
    radius: float,
    not_found: int,
) -> NDArray[np.intp]:
    """Do the same search by measuring the distance from every query to every point."""
    # |q - p|^2 <= r^2 is the same as q.p - |p|^2 / 2 >= (|q|^2 - r^2) / 2. Written in that way,
    # nearly all the work is one matrix product.
    closeness = queries @ points.T - np.vecdot(points, points) / 2
    threshold = (np.vecdot(queries, queries) - radius**2) / 2
    matched = np.flatnonzero(closeness.max(axis=1) >= threshold)
    is_near = closeness[matched] >= threshold[matched, None]
    first = np.full(len(queries), not_found)
    first[matched] = np.where(is_near, point_ids, not_found).min(axis=1)
    return first
