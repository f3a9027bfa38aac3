"""Checks the header of each variable in a MATLAB file, before SciPy is allowed to load it.

SciPy trusts these headers, and a damaged one can crash the whole Python process.

After a header of its own, the file is a series of *elements*. Each starts with a *tag* of 8 bytes,
which gives the element's type and its size. Each variable is one element, which may be compressed.
Inside it are four smaller elements: its flags, its shape, its name and its values.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

_FILE_HEADER_BYTES = 128
# The file's header ends with a version and two letters, which show in which order the bytes of a
# number are stored. The values are the `struct` module's signs for those two orders.
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
_BYTE_ORDER_OFFSET = 124
_TAG_BYTES = 8
_FLAGS_BYTES = 8
_MAX_VARIABLE_HEADER_BYTES = 4096  # The flags, shape and name of a variable fit well within this.

# These codes are fixed by the file format. A class is what the array is to MATLAB, such as a matrix
# of doubles or a cell array. A type is how an element's bytes are stored in the file.
_COMPRESSED_TYPE = 15
_NUMERIC_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13)
_NUMERIC_CLASSES = range(6, 16)
_CLASS_MASK = 0xFF
_COMPLEX_FLAG = 0x800


def read_variable_shapes(path: Path) -> dict[str, tuple[int, ...] | None]:
    """List the variables in a MATLAB file, without loading their values.

    Args:
        path: The file.

    Returns:
        The shape of each variable, by name. It is None for a variable that is not a plain array of
        real numbers, and such a variable must not be loaded.

    Raises:
        ValueError: The file is cut off, damaged, or not in one of MATLAB's formats 5 to 7.
    """
    shapes: dict[str, tuple[int, ...] | None] = {}
    file_size = path.stat().st_size
    with path.open("rb") as file:
        file_header = file.read(_FILE_HEADER_BYTES)
        byte_order = _BYTE_ORDERS.get(file_header[_BYTE_ORDER_OFFSET:])
        if byte_order is None:
            raise ValueError("it is not in MATLAB's format 5 to 7. Save a 7.3 file with -v7.")

        while file.tell() < file_size:
            element_type, size = struct.unpack(f"{byte_order}2I", file.read(_TAG_BYTES))
            header = file.read(min(size, _MAX_VARIABLE_HEADER_BYTES))
            end = file.seek(size - len(header), os.SEEK_CUR)
            if end > file_size:
                raise ValueError(f"it is cut off in variable {len(shapes) + 1}.")
            if element_type == _COMPRESSED_TYPE:
                element = zlib.decompressobj().decompress(header, _MAX_VARIABLE_HEADER_BYTES)
                header = element[_TAG_BYTES:]
            name, shape = _parse_variable_header(header, byte_order)
            shapes.setdefault(name, shape)
    return shapes


def _parse_variable_header(header: bytes, byte_order: str) -> tuple[str, tuple[int, ...] | None]:
    """Return a variable's name, and its shape if it is a plain array of real numbers."""
    elements = _iterate_elements(header, byte_order)
    _, flag_bytes = next(elements)
    _, shape_bytes = next(elements)
    _, name_bytes = next(elements)
    name = name_bytes.decode("latin1")

    (flags,) = struct.unpack_from(f"{byte_order}I", flag_bytes)
    is_real = (flags & _CLASS_MASK) in _NUMERIC_CLASSES and not flags & _COMPLEX_FLAG
    if not is_real or len(flag_bytes) != _FLAGS_BYTES:
        return name, None
    value_type, _ = next(elements)
    if value_type not in _NUMERIC_TYPES:
        return name, None
    num_axes = len(shape_bytes) // 4  # Each axis's length takes four bytes.
    return name, struct.unpack(f"{byte_order}{num_axes}I", shape_bytes)


def _iterate_elements(content: bytes, byte_order: str) -> Iterator[tuple[int, bytes]]:
    """Yield each element's type and bytes. Asking for more than there are raises `ValueError`."""
    while len(content) >= _TAG_BYTES:
        first_number, size = struct.unpack_from(f"{byte_order}2I", content)
        # An element of up to four bytes may be packed into the second half of its own tag. Its size
        # is then in the upper 16 bits of the tag's first number.
        packed_size, element_type = divmod(first_number, 2**16)
        if packed_size:
            start = _TAG_BYTES // 2
            yield element_type, content[start : start + packed_size]
            content = content[_TAG_BYTES:]
        else:
            yield element_type, content[_TAG_BYTES : _TAG_BYTES + size]
            padding = -size % 8  # Every element is padded to a multiple of 8 bytes.
            content = content[_TAG_BYTES + size + padding :]
    raise ValueError("a variable's header is damaged.")
