"""The limit on the size of data, which stops a huge or damaged file from using all the memory."""

_GIB = 2**30
MAX_BYTES = 16 * _GIB


def check_size(num_bytes: int) -> None:
    """Refuse data that is too large. Call this before making the array that would hold it.

    Args:
        num_bytes: The size of the data, or the size that a file's header claims for it.

    Raises:
        ValueError: The size is more than `MAX_BYTES`.
    """
    if num_bytes > MAX_BYTES:
        raise ValueError(
            f"it holds {num_bytes / _GIB:,.0f} GiB, past the limit of {MAX_BYTES // _GIB} GiB."
        )
