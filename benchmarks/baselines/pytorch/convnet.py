"""The recipes `mnist_fast` and `svhn_fast`, written again in tuned PyTorch.

Timing them shows how much of our speed comes from the recipes, and how much from digits_jax's code.
The network is the package's ConvNet: a first convolution, called the stem, then 3 x 3 convolutions,
and then dense layers. Only the settings that those two recipes use are supported, so the loss is
always the cross-entropy, whatever `config.loss` names.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.pytorch.images import augment, preprocess
from benchmarks.baselines.pytorch.layers import ChannelsLastFlatten
from benchmarks.baselines.pytorch.muon import Muon
from benchmarks.baselines.pytorch.recipe_timer import Predict, time_recipe
from benchmarks.harness.workload import Workload

Config = dict[str, Any]  # A recipe's config, as nested dictionaries.

_CLASSES = 10
SAMPLE_IMAGES = 256  # About this many training images are used to set the stem's weights.


def run_recipe(workload: Workload) -> dict[str, Any]:
    """Train with the workload's recipe, and score the model on the test split.

    Args:
        workload: The data and the recipe.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy".
    """
    config = workload.config
    batch_size = config["train"]["batch_size"]
    epochs = config["train"]["epochs"]

    def fit(images: Tensor, labels: Tensor, max_steps: int | None) -> Predict:
        sample = images[:: math.ceil(len(images) / SAMPLE_IMAGES)]
        model = build(config, preprocess(config, sample))
        steps = round(epochs * math.ceil(len(labels) / batch_size))
        # Every batch is full, so the steps may run a little way into one more shuffle.
        order = torch.cat([torch.randperm(len(labels)) for _ in range(math.ceil(epochs) + 1)])
        batch_rows = order.split(batch_size)[:steps]
        batches = ((images[rows], labels[rows]) for rows in batch_rows[:max_steps])
        for _loss in train(config, model, batches, steps):
            pass
        model.eval()
        return lambda images: _predict(config, model, preprocess(config, images))

    return time_recipe(workload, fit)


def build(config: Config, sample: Tensor) -> nn.Sequential:
    """Build the network, with its starting weights.

    Args:
        config: The recipe's config.
        sample: Some preprocessed training images, which give the input's size and the stem's
            starting weights.

    Returns:
        The network, in training mode.
    """
    model = _build_convolutions(config["model"])
    model.append(ChannelsLastFlatten())
    with torch.no_grad():
        features = model.eval()(sample[:1]).shape[1]
        for width in config["model"]["hidden_sizes"]:
            model.extend([nn.Linear(features, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True)])
            features = width
        model.append(nn.Linear(features, _CLASSES))
        for param in model.parameters():
            if param.ndim > 1:
                nn.init.kaiming_normal_(param, nonlinearity="linear")  # Flax's `lecun_normal`.
        whiten_stem(model[0], sample)
    return model.train().to(memory_format=torch.channels_last)


def train(
    config: Config, model: nn.Module, batches: Iterable[tuple[Tensor, Tensor]], steps: int
) -> Iterator[float]:
    """Train the network with the Muon optimizer, one step for each loss that is asked for.

    Args:
        config: The recipe's config.
        model: The network from `build`. It is changed in place.
        batches: Each step's images, with pixels from 0 to 255, and labels.
        steps: The length of the whole run, over which the learning rate falls linearly to zero.

    Yields:
        Each step's loss.
    """
    optimizer = Muon(model, config["optimizer"])
    smoothing = config["train"]["label_smoothing"]
    for step, (images, labels) in enumerate(batches):
        logits = model(augment(config["augment"], preprocess(config, images)))
        loss = functional.cross_entropy(logits, labels, label_smoothing=smoothing)
        model.zero_grad()
        loss.backward()
        optimizer.step(config["optimizer"]["learning_rate"] * (1 - step / steps))
        yield loss.item()


def whiten_stem(stem: nn.Conv2d, sample: Tensor, both_signs: bool = True) -> None:
    """Set the stem's filters to the image patches' principal components.

    Args:
        stem: The first convolution. Filters for which no component is left stay as they are.
        sample: Some preprocessed training images.
        both_signs: Whether each component is used twice, once with each sign.
    """
    patches = functional.unfold(sample, stem.kernel_size, padding=stem.padding, stride=stem.stride)
    patches = patches.mT.flatten(0, 1)  # One row for each patch of each image.
    variances, components = torch.linalg.eigh(patches.T @ patches / len(patches))
    # Scale the components to similar variances. Adding the mean keeps the weakest from blowing up.
    scaled = components / (variances + variances.mean()).sqrt()
    strongest_first = scaled.T.flip(0)
    filters = strongest_first[: stem.out_channels]
    if both_signs:
        half = strongest_first[: stem.out_channels // 2]
        filters = torch.cat([half, -half])
    stem.weight.flatten(1)[: len(filters)] = filters


def _build_convolutions(settings: Config) -> nn.Sequential:
    """Build the convolutions, each followed by any pooling, then BatchNorm and ReLU."""
    model = nn.Sequential()
    channels = 1
    for number, width in enumerate(settings["filters"], start=1):
        size = settings["kernel_size"] if number == 1 else 3
        stride = settings["stride"] if number == 1 else 1
        padding = (size - stride) // 2 if settings["conv_padding"] == "SAME" else 0
        model.append(nn.Conv2d(channels, width, size, stride, padding, bias=False))
        poolings = settings["pool_after"].count(number)
        if poolings:
            model.append(nn.MaxPool2d(2**poolings))
        model.append(nn.BatchNorm2d(width))
        model.append(nn.ReLU(inplace=True))
        channels = width
    return model


def _predict(config: Config, model: nn.Module, x: Tensor) -> Tensor:
    """Score each class. With `test_shift`, sum over the image and its four diagonal shifts."""
    shift = config["preprocess"]["test_shift"]
    if not shift:
        return model(x)
    side = x.shape[2]
    padded = functional.pad(x, (shift, shift, shift, shift), "replicate")
    far = 2 * shift
    probabilities = []
    for top, left in ((shift, shift), (0, 0), (0, far), (far, 0), (far, far)):
        view = padded[..., top : top + side, left : left + side]
        probabilities.append(model(view).softmax(1))
    return sum(probabilities)
