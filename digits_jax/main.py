"""The command line: flags in, one library call, errors out."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import jax
from jax.errors import JaxRuntimeError

from digits_jax.cli import compare, demo, evaluate, export, inspect, predict, sweep, train
from digits_jax.config.recipes import parse_overrides
from digits_jax.errors import ConfigError, DigitsError
from digits_jax.runtime.setup import configure

COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (train, predict, evaluate, inspect, sweep, compare, export, demo)
}


class _StoreOnce(argparse.Action):
    """Stores a flag's value. argparse would let a second value replace the first without a word."""

    def __call__(self, parser: Any, flags: Any, value: Any, flag: str | None = None) -> None:
        given = vars(flags).setdefault("_given", {})
        if flag and given.setdefault(self.dest, value) != value:
            raise ConfigError(
                f"{flag} is given twice, as {given[self.dest]} and as {value}, and takes one value."
                " Run the command once for each."
            )
        setattr(flags, self.dest, value)


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, dict[str, str]]:
    if arguments and arguments[0].startswith(("--config", "--workdir")):
        arguments = ["train", *arguments]
    parser = argparse.ArgumentParser(prog="digits-jax", description="Digit recognition in JAX.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        about = module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        command.set_defaults(run=module.run)
        command.register("action", None, _StoreOnce)  # For flags that name no other action.
        module.add_flags(command)
    if not arguments or arguments[0] not in COMMANDS:
        parser.parse_args(arguments[:1])  # It exits, with help or an error.
    overrides, others = parse_overrides(arguments[1:])
    chosen = commands.choices[arguments[0]]
    if overrides and not getattr(COMMANDS[arguments[0]], "TAKES_FIELDS", True):
        chosen.error("this command takes no config fields")
    flags, unknown = chosen.parse_known_intermixed_args(others)
    if unknown:
        raise ConfigError(f"Unknown argument {unknown[0]}. Set a field with --config.FIELD=VALUE.")
    return flags, overrides


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name may be any bytes.
    configure()
    try:
        flags, overrides = _parse(list(sys.argv[1:] if arguments is None else arguments))
        flags.run(flags, overrides)
    except DigitsError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, JaxRuntimeError) as error:
        if isinstance(error, JaxRuntimeError) and "out of memory" not in str(error).lower():
            raise
        print("error: Out of memory. Try a smaller model, batch or data set.", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As in `| head`. Python would flush into it once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt as interrupt:
        print("Interrupted.", *getattr(interrupt, "__notes__", [])[-1:], file=sys.stderr)
        return 130
    return 0


def entry() -> int:
    """`main` as a whole process. Collecting JAX's modules, in a run or at exit, takes 0.3 s."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.freeze()
    status = main()
    if status and jax.distributed.is_initialized():
        sys.stdout.flush()
        os._exit(status)  # An ordinary exit would wait for the other processes.
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(entry())
