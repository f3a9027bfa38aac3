"""Configs: the settings that describe one experiment.

A config is a tree of named values, such as `config.train.epochs`. Each value is a field, each
group of fields (`train`) is a section, and `train.epochs` is the field's dotted name. A recipe is
a Python file that makes a config. An override changes one field of it afterwards.

Start with `fields.py`, which lists every field.
"""
