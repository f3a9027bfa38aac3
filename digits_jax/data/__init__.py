"""Everything between a data set's name or files and the arrays that a model is trained on.

Start at `loading.load_dataset`, which takes these steps:

1. `sources` finds the data. It is a named data set from `datasets/`, or else files or arrays that
   one of the `readers/` reads.
2. `normalise` brings the images to one shape and one range of values, and numbers the classes.
3. `splits` makes the test and validation splits that the data doesn't have already.
4. `held_out` and `duplicates` make those splits fit to score a model on.

The result is a `dataset.Dataset`.
"""
