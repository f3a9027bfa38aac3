"""Finding which config fields a user's function reads, by looking at its source code.

This lets us refuse `--config.optimizer.momentum` for an optimizer that never reads the momentum.
"""

import ast
import inspect
import textwrap
from collections.abc import Collection
from types import FunctionType

from digits_jax.config.registry import Code


def find_fields_read(function: Code, fields: Collection[str]) -> set[str] | None:
    """Find the fields that a function reads from the config section that is its first argument.

    Args:
        function: A registered optimizer, loss or augmentation.
        fields: The names of the section's fields.

    Returns:
        The fields that it reads, or None if that isn't certain. It is certain only if the function
        always uses the section in the form `config.field`, and never passes it on.
    """
    definition = _parse_definition(function)
    if definition is None:
        return None
    parameters = [*definition.args.posonlyargs, *definition.args.args]
    if not parameters:
        return None

    def is_the_section(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == parameters[0].arg

    nodes = list(ast.walk(definition))
    uses = sum(is_the_section(node) for node in nodes)
    attributes = [
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and is_the_section(node.value)
    ]
    if len(attributes) < uses or not set(attributes) <= set(fields):
        return None
    return set(attributes)


def _parse_definition(function: Code) -> ast.FunctionDef | None:
    """Parse a plain function's `def`, or give None if it has none that can be trusted."""
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        return None
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        return None
    if isinstance(definition, ast.FunctionDef) and definition.name == function.__name__:
        return definition
    return None
