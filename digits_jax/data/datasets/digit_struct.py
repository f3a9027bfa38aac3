"""Reading SVHN's `digitStruct.mat`, which gives the label and the box of each digit in each photo.

It is a MATLAB 7.3 file, which is an HDF5 file. It has two lists of *references*, which point to
other places in the file: one to each photo's name, and one to a group with that photo's fields. If
the photo has one digit, each field is a number. If it has several, each field is a list of further
references, to one number for each digit.

So the file has hundreds of thousands of tiny arrays. They are read with h5py's low-level functions,
since making an `h5py.Dataset` for each would take several times as long.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5d, h5r, h5s, h5t
from numpy.typing import NDArray

from digits_jax.errors import explain_read_errors
from digits_jax.runtime.progress import Progress

FILE_NAME = "digitStruct.mat"

_BOX_FIELDS = (b"left", b"top", b"width", b"height")
_DIGIT_OF_LABEL = {label: str(label % 10) for label in range(11)}  # The file labels a 0 as 10.
_ONE_VALUE = h5s.create_simple((1, 1))  # The shape of an array that holds one number.
_REFERENCE_TYPE = h5t.py_create(h5py.ref_dtype)
_PHOTOS_PER_REPORT = 256


class Photo(NamedTuple):
    """What the file says about one photo.

    Attributes:
        name: The name of its PNG file, which is in the same folder.
        number: Its house number, such as "207".
        boxes: A row for each digit, with its box's left, top, width and height in pixels. A few
            boxes reach outside their photo.
    """

    name: str
    number: str
    boxes: NDArray[np.float64]


def read_digit_struct(path: Path, progress: Progress) -> Iterator[Photo]:
    """Read the file, a photo at a time.

    Args:
        path: The file.
        progress: Is told how many photos are done.

    Yields:
        Each photo's name, number and boxes, in the file's order.

    Raises:
        DataError: The file is missing or damaged, or lists no photos.
    """
    task = f"reading {path.parent.name}"
    with explain_read_errors(path), h5py.File(path, "r") as file:
        names = file["digitStruct/name"][...].ravel()
        groups = file["digitStruct/bbox"][...].ravel()
        if len(names) == 0:
            raise ValueError("it lists no photos.")
        for done, (name, group) in enumerate(zip(names, groups, strict=True), start=1):
            yield _read_photo(file.id, name, group)
            if done % _PHOTOS_PER_REPORT == 0 or done == len(names):
                progress(task, done, len(names))


def _read_photo(file_id: Any, name_reference: Any, group_reference: Any) -> Photo:
    """Follow the two references of one photo."""
    codes = _read_array(h5r.dereference(name_reference, file_id), np.uint16, h5t.NATIVE_UINT16)
    name = "".join(map(chr, codes.tolist()))
    if Path(name).name != name:
        raise ValueError(f"it lists {name}, which is not in its own folder.")

    group = h5r.dereference(group_reference, file_id)
    labels = _read_field(file_id, group, b"label")
    if not all(label in _DIGIT_OF_LABEL for label in labels):
        raise ValueError(f"the labels of {name} are {labels}, and each must be from 0 to 10.")
    number = "".join(_DIGIT_OF_LABEL[int(label)] for label in labels)
    boxes = np.array([_read_field(file_id, group, field) for field in _BOX_FIELDS]).T
    return Photo(name, number, boxes)


def _read_field(file_id: Any, group: Any, field: bytes) -> list[float]:
    """Read one field of a photo, which has a number for each of its digits."""
    array = h5d.open(group, field)
    if array.get_type().get_class() != h5t.REFERENCE:
        return [_read_number(array)]
    references = _read_array(array, h5py.ref_dtype, _REFERENCE_TYPE)
    return [_read_number(h5r.dereference(reference, file_id)) for reference in references]


def _read_number(array: Any) -> float:
    """Read an array that holds one number. HDF5 raises an error if it holds more."""
    value = np.empty(1)
    array.read(_ONE_VALUE, h5s.ALL, value, h5t.NATIVE_DOUBLE)
    return value.item()


def _read_array(array: Any, dtype: Any, hdf5_type: Any) -> NDArray[Any]:
    """Read a whole array as one row. The two types are NumPy's and HDF5's names for the same."""
    values = np.empty(array.get_space().get_simple_extent_npoints(), dtype)
    array.read(h5s.ALL, h5s.ALL, values, hdf5_type)
    return values
