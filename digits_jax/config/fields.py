"""Every config field: its default, its meaning and the values that it may take.

`digits-jax config` prints this list. To add a field, add an entry to `FIELDS`.
"""

from typing import Any, NamedTuple

from digits_jax.config.registry import AUGMENTATIONS, LOSSES, MODELS, OPTIMIZERS
from digits_jax.config.rules import (
    COUNT,
    COUNT_OR_ZERO,
    COUNTS,
    FRACTION,
    NOT_NEGATIVE,
    NUMBER,
    OPTIONAL_RANGE,
    OPTIONAL_TEXT,
    POSITIVE,
    RANGE,
    TEXT,
    TRUE_OR_FALSE,
    Rule,
    name_in,
    one_of,
    optional_sizes,
    whole_number_from,
)


class Field(NamedTuple):
    """One setting of an experiment.

    Attributes:
        default: Its value if no recipe or override sets it. This also fixes its type.
        help: What it means, in a sentence or two.
        rule: The values that it may take.
    """

    default: Any
    help: str
    rule: Rule


# A config may be loaded before its model is registered, so any name passes here. Training refuses
# a name that is still unknown.
_MODEL_NAME = name_in(MODELS)._replace(allows=TEXT.allows)

FIELDS: dict[str, Field] = {
    "seed": Field(
        0,
        "The seed of the random numbers for the starting weights, the batches, dropout and"
        " augmentation. The data's splits are the same for every seed.",
        COUNT_OR_ZERO,
    ),
    "task": Field(
        "classification",
        "What the model learns to do. In `classification`, each image has one class. In `sequence`,"
        " each image shows a string, such as an amount, and the model reads all of it.",
        one_of("classification", "sequence"),
    ),
    # Where the images come from, and how they are split.
    "data.source": Field(
        "mnist",
        "The name of a data set, or the path of a file or a folder.",
        TEXT,
    ),
    "data.test_source": Field(
        "",
        "A second source, which takes the place of the first one's test split.",
        OPTIONAL_TEXT,
    ),
    "data.label": Field(
        "",
        "The column or key that holds the labels, or one of first, last and none. If it is empty,"
        " the labels are found automatically.",
        OPTIONAL_TEXT,
    ),
    "data.images": Field(
        "",
        "The column or key that holds the images. If it is empty, they are found automatically.",
        OPTIONAL_TEXT,
    ),
    "data.image_shape": Field(
        (),
        "The shape of images that are stored as flat rows: the height and the width, with any"
        " channels first or last. If it is empty, the shape is worked out from the data.",
        optional_sizes(2, 3),
    ),
    "data.picture_size": Field(
        (),
        "The height and the width that picture files are resized to, or one number for both. If"
        " it is empty, the size is chosen automatically. For a reader it is only the height, which"
        " is 32 if it is empty.",
        optional_sizes(1, 2),
    ),
    "data.value_range": Field(
        (),
        "The stored values of black and of white. If it is empty, they are worked out from the"
        " data.",
        OPTIONAL_RANGE,
    ),
    "data.pixel_order": Field(
        "auto",
        "Whether images are stored row by row, or column by column (transposed) as in the EMNIST"
        " data set. `auto` works it out from the data.",
        one_of("auto", "rows", "columns"),
    ),
    "data.label_coding": Field(
        "auto",
        "Which digit a label means: itself (`as_given`), the digit before it (`from_one`), or"
        " itself except that 10 means 0 (`ten_is_zero`). `auto` works it out from the data.",
        one_of("auto", "as_given", "from_one", "ten_is_zero"),
    ),
    "data.train_on_everything": Field(
        False,
        "Whether to train on the labelled images of every split, apart from any"
        " `validation_fraction` of them. The run then reports no test accuracy.",
        TRUE_OR_FALSE,
    ),
    "data.test_fraction": Field(
        0.3,
        "The share of the images that is held out for testing, if the source has no test split.",
        FRACTION,
    ),
    "data.validation_fraction": Field(
        0.0,
        "The share of the training split that is set aside for validation.",
        FRACTION,
    ),
    "data.stratify": Field(
        True,
        "Whether the test and validation splits that we make keep the proportions of the classes.",
        TRUE_OR_FALSE,
    ),
    # What is done to every image before the model sees it, in training and in prediction.
    "preprocess.grey": Field(False, "Whether colour images are turned grey.", TRUE_OR_FALSE),
    "preprocess.size": Field(
        0,
        "The side, in pixels, of the square that images are resized to. 0 keeps their size.",
        COUNT_OR_ZERO,
    ),
    "preprocess.pixel_range": Field(
        (0.0, 1.0),
        "The values that the pixel values 0 and 255 are scaled to.",
        RANGE,
    ),
    "preprocess.centre": Field(
        "none",
        "What is subtracted from each image after scaling: nothing, the mean training image, or"
        " the image's own mean pixel.",
        one_of("none", "training_mean", "own_mean"),
    ),
    "preprocess.standardise": Field(
        False,
        "Whether each image is divided by its own standard deviation after centring.",
        TRUE_OR_FALSE,
    ),
    "preprocess.test_shift": Field(
        0,
        "A prediction is the mean over the image and four versions of it that are moved"
        " diagonally by this many pixels. 0 uses the image alone.",
        COUNT_OR_ZERO,
    ),
    # Augmentation: random changes to the training images that leave their labels true.
    "augment.rotation": Field(
        0.0,
        "The most that a training image is turned, in degrees.",
        NOT_NEGATIVE,
    ),
    "augment.zoom": Field(
        0.0,
        "The most that a training image is stretched or shrunk along each axis, as a share of its"
        " size.",
        FRACTION,
    ),
    "augment.shear": Field(
        0.0,
        "The most that a training image is slanted sideways, as a share of its size.",
        FRACTION,
    ),
    "augment.shift": Field(
        0.0,
        "The most that a training image is moved along each axis, as a share of its size.",
        FRACTION,
    ),
    "augment.polarity": Field(
        0.0,
        "The share of training images in which light and dark are exchanged.",
        FRACTION,
    ),
    "augment.name": Field(
        "none",
        "An augmentation of your own, by the name that you gave to `register_augmentation`. It is"
        " applied after the built-in changes.",
        name_in(AUGMENTATIONS),
    ),
    # The model.
    "model.name": Field(
        "mlp",
        "The kind of model: dense layers (`mlp`), a classic convolutional network (`cnn`), a"
        " modern one (`convnet`), one that reads strings (`reader`), k nearest neighbours (`knn`),"
        " or your own from `register_model`.",
        _MODEL_NAME,
    ),
    "model.hidden_sizes": Field(
        (256,),
        "The number of units in each hidden dense layer. An empty list means no such layer. In a"
        " reader, these layers are convolutions along the line.",
        COUNTS,
    ),
    "model.hidden_activation": Field(
        "relu",
        "The activation function that follows each hidden dense layer.",
        one_of("relu", "none"),
    ),
    "model.filters": Field(
        (32,),
        "The number of filters in each convolution. In a cnn, 2 x 2 max pooling follows each one.",
        COUNTS,
    ),
    "model.kernel_size": Field(
        5,
        "The side, in pixels, of the filters of every convolution in a cnn. In a convnet or a"
        " reader it applies only to the first convolution, and the others are 3 x 3.",
        COUNT,
    ),
    "model.stride": Field(
        1,
        "How many pixels the filters move at a time, in every convolution of a cnn or in the"
        " first convolution of a convnet or a reader.",
        COUNT,
    ),
    "model.pool_after": Field(
        (1,),
        "Which convolutions of a convnet, counted from 1, are followed by 2 x 2 max pooling."
        " Listing one twice makes its pooling 4 x 4. In a reader, the first pooling halves only the"
        " height, and so does any after the width has shrunk four times.",
        COUNTS,
    ),
    "model.whiten_stem": Field(
        False,
        "Whether a convnet's stem (its first convolution) starts as filters that whiten patches"
        " of the training images, which means removing the correlations between their pixels.",
        TRUE_OR_FALSE,
    ),
    "model.unsigned_stem": Field(
        False,
        "Whether the outputs of the first convolution of a convnet or a reader lose their signs."
        " With `preprocess.centre=own_mean`, dark on light is then read just as light on dark is.",
        TRUE_OR_FALSE,
    ),
    "model.conv_padding": Field(
        "SAME",
        "How a convnet's convolutions pad their input. SAME adds a border of zeros, and VALID"
        " adds none, so that each convolution shrinks the image.",
        one_of("SAME", "VALID"),
    ),
    "model.dropout": Field(
        0.0,
        "The share of values that dropout sets to zero in training: in each hidden layer of an"
        " mlp, or in the flattened output of the convolutions in other networks. A reader applies"
        " it before each hidden layer and before its output.",
        FRACTION,
    ),
    "model.batch_norm": Field(
        False,
        "Whether batch normalisation (BatchNorm) follows each convolution and hidden layer.",
        TRUE_OR_FALSE,
    ),
    "model.batch_norm_momentum": Field(
        0.9,
        "The share of BatchNorm's running mean and variance that is kept at each step.",
        FRACTION,
    ),
    "model.batch_norm_epsilon": Field(
        1e-5,
        "The small number that BatchNorm adds to the variance, so as never to divide by zero.",
        POSITIVE,
    ),
    "model.batch_norm_shift": Field(
        0.0,
        "The starting value of the shift that BatchNorm learns.",
        NUMBER,
    ),
    "model.init": Field(
        "lecun_normal",
        "How the starting weights are drawn. `lecun_normal` scales them to the layer's number of"
        " inputs; the others use `init_stddev`, and `truncated_normal` stays within twice that.",
        one_of("lecun_normal", "normal", "truncated_normal"),
    ),
    "model.init_stddev": Field(
        0.01,
        "The standard deviation of the starting weights, for `normal` and `truncated_normal`.",
        POSITIVE,
    ),
    "model.compute_dtype": Field(
        "float32",
        "The number type of a network's convolutions and matrix products. Its weights stay"
        " float32.",
        one_of("float32", "bfloat16"),
    ),
    "model.k": Field(
        3,
        "The number of neighbours that vote in a KNN. Setting it turns off a recipe's `k_search`.",
        COUNT,
    ),
    "model.k_search": Field(
        (),
        "The values of k for a KNN to try. If there are any, the best one on validation data"
        " takes the place of `k`.",
        COUNTS,
    ),
    "model.knn_features": Field(
        "pixels",
        "What a KNN compares: pixels, or histograms of oriented gradients (HOG), which count the"
        " directions of edges. `unsigned_hog` is the same for dark on light as for light on dark.",
        one_of("pixels", "hog", "unsigned_hog"),
    ),
    "model.hog_orientations": Field(
        12,
        "The number of directions that each HOG histogram tells apart.",
        whole_number_from(4),
    ),
    "model.hog_cells": Field(7, "How many HOG histograms lie along each side of an image.", COUNT),
    "model.hog_focus": Field(
        0.0,
        "How fast the weight of the HOG histograms falls away from the middle of the image, which"
        " hides neighbouring digits. 0 weighs them all alike.",
        NOT_NEGATIVE,
    ),
    # Where a network starts, how long it trains, and on which batches.
    "train.init_from": Field(
        "",
        "A finished run's folder or a bundled model, whose weights the network starts from. The"
        " data is brought to that model's image style. If it is empty, the weights are random.",
        OPTIONAL_TEXT,
    ),
    "train.epochs": Field(
        5.0,
        "The number of epochs to train for. It may be a fraction.",
        POSITIVE,
    ),
    "train.batch_size": Field(128, "The number of images in each training step.", COUNT),
    "train.steps_per_epoch": Field(
        0,
        "The number of steps in an epoch. 0 means as many as cover the training split once.",
        COUNT_OR_ZERO,
    ),
    "train.small_data_below": Field(
        0,
        "A training split of fewer images than this gets at least `small_data_steps` steps."
        " Setting `epochs` or `steps_per_epoch` turns this off, so that your own length is obeyed.",
        COUNT_OR_ZERO,
    ),
    "train.small_data_steps": Field(
        1000,
        "The fewest steps for a training split of fewer than `small_data_below` images.",
        COUNT,
    ),
    "train.small_data_augment": Field(
        False,
        "Whether a run that is lengthened to `small_data_steps` is also augmented a little, if no"
        " field of `augment` asks for any augmentation.",
        TRUE_OR_FALSE,
    ),
    "train.sampling": Field(
        "reshuffle",
        "How batches are drawn: in a new order for each pass over the images, in one order for"
        " all passes, or at random, so that an image may come up again at any time.",
        one_of("reshuffle", "shuffle_once", "with_replacement"),
    ),
    "train.label_smoothing": Field(
        0.0,
        "The share of each label that is spread evenly over the classes, which keeps the network"
        " from growing too sure of itself.",
        FRACTION,
    ),
    "train.steps_per_dispatch": Field(
        64,
        "The most steps that compiled code runs before it returns to Python. It never changes a"
        " result.",
        COUNT,
    ),
    # What training minimises, and how.
    "loss.name": Field(
        "auto",
        "The loss that training minimises. `auto` is the task's own loss, which is cross-entropy"
        " or, for a reader, CTC. `register_loss` adds others.",
        name_in(LOSSES),
    ),
    "optimizer.name": Field(
        "adam",
        "The optimizer, which turns gradients into changes of the weights. `register_optimizer`"
        " adds others.",
        name_in(OPTIMIZERS),
    ),
    "optimizer.learning_rate": Field(
        1e-3,
        "The learning rate at the first step. It scales every change of the weights.",
        POSITIVE,
    ),
    "optimizer.schedule": Field(
        "constant",
        "How the learning rate changes. `linear` and `cosine` fall to 0 by the end of training,"
        " and `plateau` divides the rate by 10 after an epoch whose loss rose.",
        one_of("constant", "linear", "cosine", "plateau"),
    ),
    "optimizer.weight_decay": Field(
        0.0,
        "At each step, kernels (a layer's weights, but not its biases) shrink by this times the"
        " learning rate, as in AdamW.",
        NOT_NEGATIVE,
    ),
    "optimizer.muon_scale": Field(
        0.2,
        "The size (root mean square) of the Muon optimizer's step, as a multiple of the learning"
        " rate.",
        POSITIVE,
    ),
    "optimizer.momentum": Field(
        0.9,
        "The share of the running average of gradients that is kept at each step. It is the"
        " momentum of SGD and Muon, and Adam's beta1.",
        FRACTION,
    ),
    "optimizer.beta2": Field(
        0.999,
        "The share of Adam's running average of squared gradients that is kept at each step. Muon"
        " uses Adam for biases and small kernels.",
        FRACTION,
    ),
    "optimizer.epsilon": Field(
        1e-8,
        "The small number that Adam adds to its divisor, so as never to divide by zero.",
        POSITIVE,
    ),
    "optimizer.reset_each_epoch": Field(
        False,
        "Whether the optimizer forgets its running averages at the start of every epoch.",
        TRUE_OR_FALSE,
    ),
    "penalty.name": Field(
        "dense_mean_square",
        "The penalty on large weights that is added to the loss: the sum of each dense kernel's"
        " mean square, or the first kernel's sum of squares over twice the batch size.",
        one_of("dense_mean_square", "first_kernel_l2"),
    ),
    "penalty.strength": Field(
        0.0,
        "What the penalty is multiplied by. 0 turns it off.",
        NOT_NEGATIVE,
    ),
    # What a run saves. These never change a result.
    "run.checkpoint_seconds": Field(
        30.0,
        "The seconds between checkpoints, from which a stopped run can continue.",
        NOT_NEGATIVE,
    ),
    "run.report": Field(
        True,
        "Whether report.html and its figures are drawn at the end of the run.",
        TRUE_OR_FALSE,
    ),
}


# The fields of `config.optimizer` that only the optimizer itself uses, and the loop doesn't.
OPTIMIZER_NUMBERS = ("weight_decay", "muon_scale", "momentum", "beta2", "epsilon")


def affects_the_result(field: str) -> bool:
    """Tell whether a field can change what a run learns or scores.

    Args:
        field: The field's dotted name.

    Returns:
        False for the fields that change only a run's speed or the files that it saves.
    """
    return not field.startswith("run.") and field != "train.steps_per_dispatch"
