"""`digits-jax config`: show each config field's value, meaning and allowed values."""

from argparse import ArgumentParser, Namespace

from digits_jax.cli.override_flags import Overrides
from digits_jax.cli.shared_flags import add_recipe_flag
from digits_jax.config.config_dict import default_config
from digits_jax.config.describe import describe_config
from digits_jax.config.overrides import apply_overrides
from digits_jax.config.unused_fields import refuse_unused
from digits_jax.experiments.load_config import load_config


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = (
        "It shows the fields that apply to the recipe, after any overrides such as"
        " --config.model.name=cnn. With no flags, it shows every field and its default."
    )
    add_recipe_flag(parser, required=False)


def run(flags: Namespace, overrides: Overrides) -> None:
    """Print the fields that apply to the recipe, or every field if there is no recipe.

    Args:
        flags: The values of this command's flags.
        overrides: The config fields to change. Without a recipe, they change the defaults.
    """
    if flags.config is None and not overrides:
        print(describe_config())
        return
    if flags.config is None:
        config = apply_overrides(default_config(), overrides)
    else:
        config = load_config(flags.config, overrides)
    refuse_unused(config)  # Otherwise an override that has no effect would just be left out.
    print(describe_config(config))
