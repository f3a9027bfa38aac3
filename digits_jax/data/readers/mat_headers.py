"""The headers of a MATLAB file's variables. SciPy trusts them, and a damaged one crashes it."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

_COMPRESSED, _COMPLEX = 15, 0x800
_NUMERIC_CLASSES, _NUMERIC_TYPES = range(6, 16), (1, 2, 3, 4, 5, 6, 7, 9, 12, 13)


def variable_shapes(path: Path) -> dict[str, tuple[int, ...] | None]:
    """None for a variable that is not a plain array of real numbers."""
    shapes: dict[str, tuple[int, ...] | None] = {}
    with path.open("rb") as file:
        if not (order := {b"\0\1IM": "<", b"\1\0MI": ">"}.get(file.read(128)[124:])):
            raise ValueError("it is not in MATLAB's format 5 to 7. Save a 7.3 file with -v7.")
        while tag := file.read(8):
            kind, size = struct.unpack(f"{order}2I", tag)
            start = file.read(min(size, 4096))
            if file.seek(size - len(start), 1) > path.stat().st_size:
                raise ValueError(f"it is cut off in variable {len(shapes) + 1}.")
            if kind == _COMPRESSED:
                start = zlib.decompressobj().decompress(start, 4096)[8:]
            parts = _elements(start, order)
            (_, flags), (_, sizes), (_, name) = next(parts), next(parts), next(parts)
            (flag,) = struct.unpack_from(f"{order}I", flags)
            plain = flag & 0xFF in _NUMERIC_CLASSES and not flag & _COMPLEX
            plain = plain and len(flags) == 8 and next(parts)[0] in _NUMERIC_TYPES
            shape = struct.unpack(f"{order}{len(sizes) // 4}I", sizes) if plain else None
            shapes.setdefault(name.decode("latin1"), shape)
    return shapes


def _elements(content: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    """Each one's type and bytes. Up to four bytes may be packed into the tag."""
    while len(content) >= 8:
        kind, size = struct.unpack_from(f"{order}2I", content)
        packed = kind >> 16
        yield kind & 0xFFFF, content[4 : 4 + packed] if packed else content[8 : 8 + size]
        content = content[8 if packed else 8 + size + -size % 8 :]
    raise ValueError("a variable's header is damaged.")
