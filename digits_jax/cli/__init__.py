"""The command line, and everything that prints.

Each command has a module of its own name, with two functions. `add_flags(parser)` declares its
flags, and `run(flags, overrides)` calls the library and shows the result. `commands.py` lists the
commands, and `arguments.py` parses a command line.
"""
