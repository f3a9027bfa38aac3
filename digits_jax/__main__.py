"""Lets `python -m digits_jax` run the command line."""

import sys

from digits_jax.main import entry

sys.exit(entry())
