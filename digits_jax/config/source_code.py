"""Fingerprinting a user's own code, so that we can tell when it has changed.

A user may register a network, an optimizer, a loss or an augmentation. Its "fingerprint" is a short
hash of its source code, and of everything else of the user's that it refers to, in whichever files
or notebook cells. A run saves the fingerprint. That keeps it from being resumed with other code,
and from being averaged with runs of other code.

Saved runs hold these hashes, so the text that is hashed must never change for the same code. It
must also be the same in every process, so it can't include a memory address.
"""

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

_FINGERPRINT_LENGTH = 16  # In hexadecimal digits.
_CONSTANT_TYPES = (bool, int, float, str, type(None))

# The folders of Python's standard library, and those in which pip installs packages.
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def source_fingerprint(definition: Any) -> str:
    """Hash a class or function, with the user's classes, functions and constants that it uses.

    A library's code is left out, unless `definition` itself comes from that library.

    Args:
        definition: A class, a function or a `functools.partial` of either.

    Returns:
        16 hexadecimal digits.
    """
    module_name = getattr(definition, "__module__", None) or ""
    descriptions = _describe(definition, _get_package(module_name), visited={})
    text = "\n".join(descriptions)
    return hashlib.sha256(text.encode()).hexdigest()[:_FINGERPRINT_LENGTH]


def _describe(value: Any, home_package: str, visited: dict[int, Any]) -> Iterator[str]:
    """Yield text that changes when `value` does, and then do the same for all that it refers to.

    Args:
        value: Any object. One of a kind that we can't look inside, such as an array, gives no text.
        home_package: The package of the class or function that is being fingerprinted.
        visited: The objects that have been described, by their `id`. Each is described only once,
            since two functions may refer to each other.
    """
    if isinstance(value, _CONSTANT_TYPES):
        yield repr(value)
        return
    if id(value) in visited:
        return
    visited[id(value)] = value  # Keeping the object stops Python from giving its id to another.

    if isinstance(value, FunctionType | type) and not _is_user_code(value, home_package):
        yield value.__qualname__
    else:
        if isinstance(value, FunctionType):
            yield _read_source(value.__code__)
        for reference in _list_references(value):
            yield from _describe(reference, home_package, visited)

    # A decorator such as `jax.jit` keeps the function that it decorates in this attribute.
    wrapped = inspect.getattr_static(value, "__wrapped__", None)
    if wrapped:
        yield from _describe(wrapped, home_package, visited)


def _list_references(value: Any) -> list[Any]:
    """List the objects that a class, a function or a container refers to directly."""
    if isinstance(value, type):
        # Private data is left out, because libraries add their own (such as caches) to subclasses.
        members = [
            member
            for name, member in vars(value).items()
            if callable(member) or not name.startswith("_")
        ]
        return [*value.__bases__, *members]
    if isinstance(value, FunctionType):
        return [*_list_outer_variables(value), value.__defaults__, value.__kwdefaults__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, tuple | list):
        return list(value)
    return []


def _list_outer_variables(function: FunctionType) -> list[Any]:
    """List the values that a function reads from outside itself, also through users' modules."""
    values = []
    # A function's closure holds the variables that it uses from the functions around it.
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable may have no value yet.
            values.append(cell.cell_contents)
    for name in _list_names(function.__code__, ("LOAD_GLOBAL",)):
        if name in function.__globals__:
            values.append(function.__globals__[name])

    # For `package.layers.Block`, only `package` has been found so far. This loop adds `layers` to
    # the list that it is reading, so it later reaches that module too, and adds `Block`.
    attribute_names = _list_names(function.__code__, ("LOAD_ATTR", "LOAD_METHOD"))
    for value in values:
        if isinstance(value, ModuleType) and not _is_library(value):
            known_ids = {id(known) for known in values}
            members = [vars(value)[name] for name in attribute_names if name in vars(value)]
            values.extend(member for member in members if id(member) not in known_ids)
    return values


def _list_names(code: CodeType, operations: tuple[str, ...]) -> list[str]:
    """List the names that a function, or any function inside it, uses in certain operations.

    Python compiles a function to simple instructions, called bytecode. LOAD_GLOBAL reads a global
    variable, and LOAD_ATTR and LOAD_METHOD read what follows a dot.
    """
    names = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname in operations:
            names.add(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names.update(_list_names(constant, operations))
    return sorted(names)


def _read_source(code: CodeType) -> str:
    """Give a function's text, or its bytecode if it was typed at a prompt that keeps no text."""
    try:
        return inspect.getsource(code)
    except OSError:
        constants = [_describe_bytecode_constant(constant) for constant in code.co_consts]
        return f"{code.co_code.hex()} {code.co_names} {constants}"


def _describe_bytecode_constant(constant: Any) -> str:
    """Write one of a function's constants as text that is the same in every process."""
    if isinstance(constant, CodeType):  # This is an inner function, whose repr has its address.
        return _read_source(constant)
    if isinstance(constant, frozenset) and not _has_fixed_hash(tuple(constant)):
        # A set's order follows its items' hashes, so here it would vary from process to process.
        items = ", ".join(sorted(repr(item) for item in constant))
        return "frozenset({" + items + "})"
    return repr(constant)


def _has_fixed_hash(constant: Any) -> bool:
    """Check that `hash` gives the same in every process, as it does for numbers but not text."""
    if isinstance(constant, tuple):
        return all(_has_fixed_hash(item) for item in constant)
    return isinstance(constant, int | float | complex)


def _is_user_code(value: FunctionType | type, home_package: str) -> bool:
    """Check whether a class or function is the user's, rather than a library's."""
    module_name = value.__module__ or ""
    # The user's own package may be installed like a library. A `partial` of the user's function
    # claims to come from functools, though, and our own code is never the user's.
    in_home_package = _get_package(module_name) == home_package
    if in_home_package and home_package not in ("digits_jax", "functools"):
        return True
    if module_name not in sys.modules:  # A config file is run rather than imported.
        return True
    return not _is_library(sys.modules[module_name])


def _is_library(module: ModuleType) -> bool:
    """Check whether a module is part of Python, of digits_jax or of an installed package."""
    package = _get_package(module.__name__)
    if package == "digits_jax" or package in sys.builtin_module_names:
        return True
    file = getattr(module, "__file__", None) or ""
    # Packages are also installed in other folders named site-packages or dist-packages.
    return file.startswith(_LIBRARY_FOLDERS) or "-packages" in file


def _get_package(module_name: str) -> str:
    """Give the first part of a module's name, such as "flax" for "flax.nnx"."""
    return module_name.partition(".")[0]
