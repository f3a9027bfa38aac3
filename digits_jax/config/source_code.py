"""A hash of the code that a user's network is made of, in whichever files or notebook cells."""

import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_CONSTANTS = (bool, int, float, str, type(None))


def source_fingerprint(architecture: Any) -> str:
    """A hash of `architecture` and of the user's classes, functions and constants that it names.

    Libraries are left out, but for the package that the architecture itself is in.
    """
    package = (getattr(architecture, "__module__", None) or "").partition(".")[0]
    parts = _describe(architecture, package, {})
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _describe(value: Any, package: str, visited: dict[int, Any]) -> Iterator[str]:
    """Text that changes when `value` does, and then the same for all that `value` refers to."""
    if isinstance(value, _CONSTANTS):
        yield repr(value)
    elif id(value) not in visited:
        visited[id(value)] = value  # Holding it keeps its id from being used again.
        if isinstance(value, FunctionType | type) and not _is_the_users(value, package):
            yield value.__qualname__
        else:
            if isinstance(value, FunctionType):
                yield _source(value.__code__)
            for part in _parts(value):
                yield from _describe(part, package, visited)
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):  # As by `jax.jit`.
            yield from _describe(wrapped, package, visited)


def _parts(value: Any) -> list[Any]:
    """What a class, a function or a container refers to."""
    if isinstance(value, type):
        # Libraries add private attributes, such as caches, to the classes that derive from theirs.
        members = vars(value).items()
        own = [item for name, item in members if callable(item) or not name.startswith("_")]
        return [*value.__bases__, *own]
    if isinstance(value, FunctionType):
        return [*_used_by(value), value.__defaults__, value.__kwdefaults__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, tuple | list) else []


def _used_by(function: FunctionType) -> list[Any]:
    """The variables from outside that a function reads, and what it takes from users' modules."""
    found = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            found.append(cell.cell_contents)
    names = _loaded_names(function.__code__, ("LOAD_GLOBAL",))
    found += [function.__globals__[name] for name in names if name in function.__globals__]
    attributes = _loaded_names(function.__code__, ("LOAD_ATTR", "LOAD_METHOD"))
    for module in found:  # The list grows as it is read, which follows `package.layers.Block`.
        if isinstance(module, ModuleType) and not _is_library(module):
            inside = [vars(module)[name] for name in attributes if name in vars(module)]
            found += [each for each in inside if not any(each is old for old in found)]
    return found


def _loaded_names(code: CodeType, operations: tuple[str, ...]) -> list[str]:
    """The names that these bytecode operations take, in `code` and in the functions inside it."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        names.update(_loaded_names(inner, operations))
    return sorted(names)


def _source(code: CodeType) -> str:
    """A function's text, or its bytecode if it was typed where no text is kept."""
    try:
        return inspect.getsource(code)
    except OSError:
        constants = [_source(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
        return f"{code.co_code.hex()} {code.co_names} {constants}"


def _is_the_users(value: FunctionType | type, package: str) -> bool:
    name = value.__module__ or ""
    if name.partition(".")[0] == package and package not in ("digits_jax", "functools"):
        return True
    # A config file is run, and not imported, so it is not among the modules.
    return name not in sys.modules or not _is_library(sys.modules[name])


def _is_library(module: ModuleType) -> bool:
    package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None) or ""
    known = package == "digits_jax" or package in sys.builtin_module_names
    return known or file.startswith(_LIBRARY_FOLDERS) or "-packages" in file
