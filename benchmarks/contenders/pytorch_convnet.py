"""Our two fast ConvNet recipes in tuned PyTorch: what the recipe gives, without our engine."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.contenders.pytorch import ChannelsLastFlatten
from benchmarks.contenders.pytorch_recipes import Predict, timed
from benchmarks.work import Work

Config = dict[str, Any]


def recipe(work: Work) -> dict[str, Any]:
    config = work.config

    def fit(images: Tensor, labels: Tensor, most_steps: int | None) -> Predict:
        model = build(config, preprocess(config, images[:: math.ceil(len(images) / 256)]))
        size, epochs = config["train"]["batch_size"], config["train"]["epochs"]
        steps = round(epochs * math.ceil(len(labels) / size))
        order = torch.cat([torch.randperm(len(labels)) for _ in range(math.ceil(epochs) + 1)])
        batches = ((images[rows], labels[rows]) for rows in order.split(size)[:steps][:most_steps])
        list(train(config, model, batches, steps))
        model.eval()
        return lambda images: _over_views(config, model, preprocess(config, images))

    return timed(work, fit)


def preprocess(config: Config, images: Tensor) -> Tensor:
    x = images / 255
    if x.shape[3] == 3:
        x = x @ torch.tensor([[0.299], [0.587], [0.114]])
    if config["preprocess"]["standardise"]:
        spread, mean = torch.std_mean(x, (1, 2, 3), correction=0, keepdim=True)
        x = (x - mean) / (spread + 1 / 255)
    return x.permute(0, 3, 1, 2)


def build(config: Config, sample: Tensor) -> nn.Sequential:
    settings, model, channels = config["model"], nn.Sequential(), 1
    for number, width in enumerate(settings["filters"], 1):
        size, stride = (settings["kernel_size"], settings["stride"]) if number == 1 else (3, 1)
        padding = (size - stride) // 2 if settings["conv_padding"] == "SAME" else 0
        model.append(nn.Conv2d(channels, width, size, stride, padding, bias=False))
        if pools := settings["pool_after"].count(number):
            model.append(nn.MaxPool2d(2**pools))
        model.extend([nn.BatchNorm2d(channels := width), nn.ReLU(inplace=True)])
    with torch.no_grad():
        features = model.append(ChannelsLastFlatten()).eval()(sample[:1]).shape[1]
        for width in settings["hidden_sizes"]:
            model.extend([nn.Linear(features, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True)])
            features = width
        for kernel in model.append(nn.Linear(features, 10)).parameters():
            if kernel.ndim > 1:
                nn.init.kaiming_normal_(kernel, nonlinearity="linear")
        _whiten(model[0], sample)
    return model.train().to(memory_format=torch.channels_last)


def _whiten(stem: nn.Conv2d, sample: Tensor) -> None:
    patches = functional.unfold(sample, stem.kernel_size, 1, stem.padding, stem.stride)
    patches = patches.mT.flatten(0, 1)
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    leading = (axes / (variances + variances.mean()).sqrt()).T.flip(0)[: stem.out_channels // 2]
    stem.weight.copy_(torch.cat([leading, -leading]).view_as(stem.weight))


def train(
    config: Config, model: nn.Module, batches: Iterable[tuple[Tensor, Tensor]], steps: int
) -> Iterator[float]:
    """Yields each step's loss. PyTorch's own Muon takes no convolutions, so it is written here."""
    settings, parameters = config["optimizer"], list(model.parameters())
    decay, momentum = settings["weight_decay"], settings["momentum"]
    *hidden, output = (p for p in parameters if p.ndim > 1)
    velocities = [torch.zeros_like(kernel) for kernel in hidden]
    groups = [
        {"params": [output]},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
    ]
    adam = torch.optim.AdamW(
        groups, 1, (momentum, settings["beta2"]), weight_decay=decay, fused=True
    )
    smoothing = config["train"]["label_smoothing"]
    for step, (images, labels) in enumerate(batches):
        rate = settings["learning_rate"] * (1 - step / steps)
        logits = model(_augmented(config["augment"], preprocess(config, images)))
        loss = functional.cross_entropy(logits, labels, label_smoothing=smoothing)
        model.zero_grad()
        loss.backward()
        for group in adam.param_groups:
            group["lr"] = rate
        adam.step()
        with torch.no_grad():
            for kernel, velocity in zip(hidden, velocities, strict=True):
                ahead = kernel.grad.add(velocity.mul_(momentum).add_(kernel.grad), alpha=momentum)
                way = _orthogonal(ahead.flatten(1))
                scale = rate * settings["muon_scale"] * max(way.shape) ** 0.5
                kernel.mul_(1 - rate * decay).sub_(way.view_as(kernel), alpha=scale)
        yield loss.item()


def _orthogonal(x: Tensor) -> Tensor:
    """On the Gram matrix, as ours is. In both recipes, no kernel has more filters than inputs."""
    x = x / x.norm()
    gram, product = x @ x.T, torch.eye(len(x))
    for _ in range(5):
        factor = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        gram, product = factor @ gram @ factor, factor @ product
    return product @ x


def _augmented(strengths: Config, x: Tensor) -> Tensor:
    if not any(strengths[name] for name in ("rotation", "zoom", "shear", "shift", "polarity")):
        return x
    turn, wider, taller, across, down = 2 * torch.rand(5, len(x)) - 1
    angle, shift = math.radians(strengths["rotation"]) * turn, 2 * strengths["shift"]
    wider, taller = (1 + strengths["zoom"] * draw for draw in (wider, taller))
    cos, sin = angle.cos(), angle.sin()
    entries = (cos * wider, sin * taller, shift * across, -sin * wider, cos * taller, shift * down)
    grid = functional.affine_grid(torch.stack(entries, 1).view(-1, 2, 3), x.shape, False)
    moved = functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
    return moved.view(len(x), *x.shape[2:], 1).permute(0, 3, 1, 2)  # Marks it as channels-last.


def _over_views(config: Config, model: nn.Module, x: Tensor) -> Tensor:
    if not (shift := config["preprocess"]["test_shift"]):
        return model(x)
    padded, side = functional.pad(x, (shift,) * 4, "replicate"), x.shape[2]
    corners = ((shift * a, shift * b) for a, b in ((1, 1), (0, 0), (0, 2), (2, 0), (2, 2)))
    return sum(model(padded[..., a : a + side, b : b + side]).softmax(1) for a, b in corners)
