"""A bundled model's own weights in PyTorch and ONNX Runtime, each at its best batch size."""

import io
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Predict = Callable[[np.ndarray], np.ndarray]  # From stored images to their classes.


def timed(predict: Predict, test: str, sizes: tuple[int, ...]) -> dict[str, Any]:
    """The best size's second pass."""
    with np.load(test) as arrays:
        images, labels = arrays["images"], arrays["labels"]

    def whole(size: int) -> tuple[float, float]:
        start = time.perf_counter()
        found = [predict(images[n : n + size]) for n in range(0, len(images), size)]
        return time.perf_counter() - start, np.mean(np.concatenate(found) == labels)

    seconds, accuracy = whole(min(sizes, key=whole))
    return {"steady": seconds, "accuracy": accuracy}


def predict(model: str, test: str, runtime: str) -> dict[str, Any]:
    build = {"pytorch": _pytorch, "onnx": _converted, "exported": _exported}[runtime]
    return timed(build(Path(model), test), test, (32, 32, 128, 512))


def _network(folder: Path) -> Any:
    """BatchNorm is folded into the convolutions, which are channels-last."""
    import torch
    from safetensors.torch import load_file
    from torch import nn

    from benchmarks.contenders.pytorch import ChannelsLastFlatten
    from benchmarks.contenders.pytorch_convnet import preprocess

    config, saved = (
        json.loads((folder / "config.json").read_text()),
        load_file(folder / "model.safetensors"),
    )
    model, layers = config["model"], nn.Sequential()
    for number in range(len(model["filters"])):
        kernel, scale, bias, mean, variance = (
            saved[f"body.blocks.{number}.{name}"]
            for name in ("kernel", "norm.scale", "norm.bias", "norm.mean", "norm.var")
        )
        gain, stride = (
            scale / (variance + model["batch_norm_epsilon"]).sqrt(),
            1 if number else model["stride"],
        )
        pools = model["pool_after"].count(number + 1)
        conv = nn.Conv2d(*kernel.shape[2:], len(kernel), stride, (len(kernel) - stride) // 2)
        # A maximum passes only through a positive gain.
        if folded := not pools or (gain > 0).all():
            kernel, bias = kernel * gain, bias - mean * gain
        conv.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": bias * folded})
        layers.extend([conv, *[nn.MaxPool2d(2**pools, ceil_mode=True)] * (pools > 0)])
        if not folded:
            layers.append(norm := nn.BatchNorm2d(len(gain), model["batch_norm_epsilon"]))
            norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var = (
                scale,
                bias,
                mean,
                variance,
            )
        layers.append(nn.ReLU(inplace=True))
    kernel, bias = (saved[f"body.head.output.{name}"] for name in ("kernel", "bias"))
    layers.extend([ChannelsLastFlatten(), nn.Linear(*kernel.shape)])
    layers[-1].load_state_dict({"weight": kernel.T, "bias": bias})

    class Network(nn.Module):
        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return self.layers(preprocess(config, images)).softmax(1)

    network = Network()
    network.layers = layers
    return network.eval().to(memory_format=torch.channels_last)


def _pytorch(folder: Path, test: str) -> Predict:
    import torch

    network = torch.inference_mode()(_network(folder))
    return lambda images: network(torch.as_tensor(images)).argmax(1).cpu().numpy()


def _converted(folder: Path, test: str) -> Predict:
    """PyTorch's graph is the leaner, and so the fair one to race."""
    import torch

    example = torch.as_tensor(np.load(test)["images"][:2]).float()
    names = {"input_names": ["images"], "dynamic_axes": {"images": [0]}}
    torch.onnx.export(_network(folder), example, file := io.BytesIO(), dynamo=False, **names)
    return _session(file.getvalue())


def _exported(folder: Path, test: str) -> Predict:
    import digits_jax

    with tempfile.TemporaryDirectory() as scratch:
        digits_jax.export(digits_jax.load(folder), file := Path(scratch, "model.onnx"))
        return _session(file.read_bytes())


def _session(graph: bytes) -> Predict:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(graph, options)
    return lambda images: session.run(None, {"images": images.astype(np.float32)})[0].argmax(1)
