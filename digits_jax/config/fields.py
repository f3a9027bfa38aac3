"""Every config field: its default, its meaning and the values that it may take."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from digits_jax.config.registry import AUGMENTATIONS, LOSSES, OPTIMIZERS, Registry


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]


def _one_of(*names: str) -> Rule:
    return Rule(f"one of {', '.join(names)}", lambda value: value in names)


def _registered(registry: Registry) -> Rule:
    return Rule(
        f"one of {', '.join(registry.built_in_names)}, or a name that your config file registers",
        lambda value: value in registry.names,
    )


def _whole_from(least: int) -> Rule:
    return Rule(
        f"a whole number from {least} to 2^31 - 1",
        lambda value: type(value) is int and least <= value < 2**31,
    )


def _sizes(*lengths: int) -> Rule:
    return Rule(
        f"{' or '.join(map(str, lengths))} whole numbers above 0",
        lambda sizes: len(sizes) in (0, *lengths) and COUNTS.holds(sizes),
    )


def _finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


TEXT = Rule("some text", lambda value: isinstance(value, str) and value != "")
OPTIONAL_TEXT = Rule("text", lambda value: isinstance(value, str))
FLAG = Rule("true or false", lambda value: isinstance(value, bool))
COUNT = _whole_from(1)
COUNTS = Rule("a list of whole numbers above 0", lambda values: all(map(COUNT.holds, values)))
NUMBER = Rule("a finite number", _finite)
POSITIVE = Rule("a number above 0", lambda value: _finite(value) and value > 0)
NOT_NEGATIVE = Rule("0 or more", lambda value: _finite(value) and value >= 0)
FRACTION = Rule("at least 0 and below 1", lambda value: _finite(value) and 0 <= value < 1)
RANGE = Rule(
    "two numbers, the lower first",
    lambda pair: len(pair) == 2 and all(map(_finite, pair)) and pair[0] < pair[1],
)
FIELDS: dict[str, tuple[Any, Rule]] = {
    # Seeds the weights, the batches, dropout and augmentation. Splits are the same for every seed.
    "seed": (0, _whole_from(0)),
    # What the model learns. In classification, each image has one label.
    "task": ("classification", _one_of("classification")),
    # A data set's name, or the path of a file or folder. A test source replaces its test split.
    "data.source": ("mnist", TEXT),
    "data.test_source": ("", OPTIONAL_TEXT),
    # The next seven are for sources that leave them in doubt.
    # The column or key of the labels, or: first, last, none. And that of the images.
    "data.label": ("", OPTIONAL_TEXT),
    "data.images": ("", OPTIONAL_TEXT),
    # The shape of flat rows: height and width, with any channels first or last.
    "data.image_shape": ((), _sizes(2, 3)),
    # The height and width that picture files are brought to.
    "data.picture_size": ((), _sizes(1, 2)),
    # The values of black and white.
    "data.value_range": ((), Rule(RANGE.wording, lambda pair: not pair or RANGE.holds(pair))),
    # Whether images are stored row by row, or column by column (transposed) as in EMNIST.
    "data.pixel_order": ("auto", _one_of("auto", "rows", "columns")),
    # What labels mean: themselves, the digit before them (1 is 0), or themselves but 10 is 0.
    "data.label_coding": ("auto", _one_of("auto", "as_given", "from_one", "ten_is_zero")),
    # Train on every labelled image, of every split, but for any `validation_fraction` of them.
    # The run then reports no test accuracy.
    "data.train_on_everything": (False, FLAG),
    # The share held out of a source that has no test split.
    "data.test_fraction": (0.3, FRACTION),
    # The share of the training split set aside for validation.
    "data.validation_fraction": (0.0, FRACTION),
    # Whether those two splits keep the proportions of the classes.
    "data.stratify": (True, FLAG),
    # Whether colour becomes grey.
    "preprocess.grey": (False, FLAG),
    # The side of the square that images are resized to. 0 keeps their size.
    "preprocess.size": (0, _whole_from(0)),
    # What pixels of 0 and 255 become.
    "preprocess.pixel_range": ((0.0, 1.0), RANGE),
    # What is then subtracted: the mean training image, or each image's own mean pixel.
    "preprocess.centre": ("none", _one_of("none", "training_mean", "own_mean")),
    # Whether each image is then divided by its own standard deviation.
    "preprocess.standardise": (False, FLAG),
    # Predictions are the mean over an image and four copies moved diagonally by this many pixels.
    "preprocess.test_shift": (0, _whole_from(0)),
    # The most that a training image is turned, in degrees; and stretched along each axis, sheared
    # or shifted, as shares of its size.
    "augment.rotation": (0.0, NOT_NEGATIVE),
    "augment.zoom": (0.0, FRACTION),
    "augment.shear": (0.0, FRACTION),
    "augment.shift": (0.0, FRACTION),
    # The share of training images whose light and dark are exchanged.
    "augment.polarity": (0.0, FRACTION),
    # A name given to `register_augmentation`. It is applied after the changes above.
    "augment.name": ("none", _registered(AUGMENTATIONS)),
    # mlp, cnn, convnet, knn, or a name given to `register_model`.
    "model.name": ("mlp", TEXT),
    # The widths of the hidden dense layers, and what follows each.
    "model.hidden_sizes": ((256,), COUNTS),
    "model.hidden_activation": ("relu", _one_of("relu", "none")),
    # Each convolution's width. In a cnn, all have this size and stride, and 2 x 2 max pooling.
    # In a convnet only the first, the stem, has this size and stride, and the others are 3 x 3.
    "model.filters": ((32,), COUNTS),
    "model.kernel_size": (5, COUNT),
    "model.stride": (1, COUNT),
    # A convnet's convolutions that 2 x 2 max pooling follows, from 1. Twice makes it 4 x 4.
    "model.pool_after": ((1,), COUNTS),
    # Whether a convnet's stem starts as filters that whiten the training images' patches.
    "model.whiten_stem": (False, FLAG),
    # A convnet's padding. VALID adds none, so each convolution shrinks its maps.
    "model.conv_padding": ("SAME", _one_of("SAME", "VALID")),
    # The share dropped: of each hidden layer in an mlp, else of the flattened features.
    "model.dropout": (0.0, FRACTION),
    # BatchNorm after each convolution and hidden layer, and the start of its learned shift.
    "model.batch_norm": (False, FLAG),
    "model.batch_norm_momentum": (0.9, FRACTION),
    "model.batch_norm_epsilon": (1e-5, POSITIVE),
    "model.batch_norm_shift": (0.0, NUMBER),
    # Kernels: `normal` and `truncated_normal` (redrawn beyond two sd) use `init_stddev`.
    "model.init": ("lecun_normal", _one_of("lecun_normal", "normal", "truncated_normal")),
    "model.init_stddev": (0.01, POSITIVE),
    # The type of a network's convolutions and matrix products. Its weights stay float32.
    "model.compute_dtype": ("float32", _one_of("float32", "bfloat16")),
    # A KNN's number of neighbours. If `k_search` lists any, the best on validation data is used.
    "model.k": (3, COUNT),
    "model.k_search": ((), COUNTS),
    # What a KNN compares: pixels, or histograms of their gradients' orientations. Unsigned ones
    # are the same for dark on light as for light on dark.
    "model.knn_features": ("pixels", _one_of("pixels", "hog", "unsigned_hog")),
    # The histograms' bins, and how many histograms lie along each side of an image.
    "model.hog_orientations": (12, _whole_from(4)),
    "model.hog_cells": (7, COUNT),
    # How fast their weight falls away from the middle, which hides neighbouring digits.
    "model.hog_focus": (0.0, NOT_NEGATIVE),
    "train.epochs": (5.0, POSITIVE),
    "train.batch_size": (128, COUNT),
    # 0 means as many as cover the training split once.
    "train.steps_per_epoch": (0, _whole_from(0)),
    # A training split of fewer images than `small_data_below` gets at least `small_data_steps`
    # steps. Setting `epochs` or `steps_per_epoch` turns this off, so that your length is obeyed.
    "train.small_data_below": (0, _whole_from(0)),
    "train.small_data_steps": (1000, COUNT),
    # Whether such a run is also augmented a little, if no field of `augment` asks for any.
    "train.small_data_augment": (False, FLAG),
    "train.sampling": ("reshuffle", _one_of("reshuffle", "shuffle_once", "with_replacement")),
    # The share of each label that is spread evenly over the classes.
    "train.label_smoothing": (0.0, FRACTION),
    # The most steps that run without a return to Python. It never changes a result.
    "train.steps_per_dispatch": (64, COUNT),
    # `auto` is the task's own loss, which is cross-entropy. Or a name given to `register_loss`.
    "loss.name": ("auto", _registered(LOSSES)),
    # A built-in optimizer, or a name given to `register_optimizer`.
    "optimizer.name": ("adam", _registered(OPTIMIZERS)),
    "optimizer.learning_rate": (1e-3, POSITIVE),
    "optimizer.schedule": ("constant", _one_of("constant", "linear", "cosine", "plateau")),
    # Kernels shrink by this times the rate at each step, as in AdamW.
    "optimizer.weight_decay": (0.0, NOT_NEGATIVE),
    # The root mean square of Muon's step, as a multiple of the rate.
    "optimizer.muon_scale": (0.2, POSITIVE),
    # SGD's or Muon's momentum, and Adam's beta1.
    "optimizer.momentum": (0.9, FRACTION),
    "optimizer.beta2": (0.999, FRACTION),
    "optimizer.epsilon": (1e-8, POSITIVE),
    # Forget the optimizer's state at the start of every epoch.
    "optimizer.reset_each_epoch": (False, FLAG),
    # A penalty on the weights, added to the loss. It is off while its strength is 0.
    "penalty.name": ("dense_mean_square", _one_of("dense_mean_square", "first_kernel_l2")),
    "penalty.strength": (0.0, NOT_NEGATIVE),
    # The time between checkpoints, and whether report.html and its figures are drawn.
    "run.checkpoint_seconds": (30.0, NOT_NEGATIVE),
    "run.report": (True, FLAG),
}


def affects_the_result(field: str) -> bool:
    return not field.startswith("run.") and field != "train.steps_per_dispatch"
