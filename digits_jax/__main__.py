"""Lets `python -m digits_jax` run the command line."""

import sys

from digits_jax.main import entry

if __name__ == "__main__":
    sys.exit(entry())
