"""PyTorch: plain, or tuned with channels-last, a fused optimizer and, if asked, `torch.compile`."""

import time
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.work import EndOfEpoch, Layer, Work
from tests.equivalence.reference import next_rate

if torch.cuda.is_available():
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True

_loaded: dict[Any, tuple[torch.Tensor, torch.Tensor]] = {}


class ChannelsLastFlatten(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


def _modules(
    layer: Layer, weights: dict[str, np.ndarray], model: dict[str, Any]
) -> list[nn.Module]:
    def started(module: nn.Module, weight: str, order: tuple[int, ...]) -> nn.Module:
        module.weight.data = torch.tensor(weights[f"{name}.{weight}"]).permute(order).contiguous()
        module.bias.data = torch.tensor(weights[f"{name}.bias"])
        return module

    name, (side, *_), inputs = layer["name"], layer["shape"], layer["shape"][-1]
    match layer["kind"]:
        case "conv":
            missing = max(
                (-(-side // layer["stride"]) - 1) * layer["stride"] + layer["size"] - side, 0
            )
            conv = nn.Conv2d(inputs, layer["width"], layer["size"], layer["stride"], missing // 2)
            return [nn.ZeroPad2d((0, 1, 0, 1))] * (missing % 2) + [
                started(conv, "kernel", (3, 2, 0, 1))
            ]
        case "dense":
            return [started(nn.Linear(inputs, layer["width"]), "kernel", (1, 0))]
        case "norm":
            kind = nn.BatchNorm1d if len(layer["shape"]) == 1 else nn.BatchNorm2d
            norm = kind(inputs, model["batch_norm_epsilon"], 1 - model["batch_norm_momentum"])
            return [started(norm, "scale", (0,))]
        case "pool":
            return [nn.MaxPool2d(2, ceil_mode=True)]
        case "relu":
            return [nn.ReLU(inplace=True)]
    return [ChannelsLastFlatten()]


def _tensors(work: Work, split: str, tuned: bool) -> tuple[torch.Tensor, torch.Tensor]:
    if (key := (work.folder, split, tuned)) not in _loaded:  # A sweep loads them once.
        images, labels = map(torch.as_tensor, work.split(split))
        _loaded[key] = images if tuned else images.permute(0, 3, 1, 2).contiguous(), labels
    return _loaded[key]


def train(
    work: Work,
    end_of_epoch: EndOfEpoch,
    tuned: bool = False,
    compiled: bool = False,
    log: bool = False,
) -> float | None:
    """With `log`, it is a whole script: it scores every epoch, and saves the model."""
    weights, settings = work.weights(), work.config["optimizer"]
    parts = [(layer, _modules(layer, weights, work.config["model"])) for layer in work.layers]
    model = nn.Sequential(*(module for _, modules in parts for module in modules))
    if tuned:
        model.to(memory_format=torch.channels_last)
    kernels = {f"{layer['name']}.kernel": modules[-1] for layer, modules in parts}
    penalised = {kernels[name].weight: factor for name, factor in work.penalties().items()}

    # Tuned, the fused optimizer applies the penalty's gradient as weight decay.
    groups = [{"params": [p], "weight_decay": 2 * f * tuned} for p, f in penalised.items()]
    groups.append({"params": [p for p in model.parameters() if p not in penalised]})
    adam, rate = "adam" in settings["name"], settings["learning_rate"]
    betas = (settings["momentum"], settings["beta2"])
    optimizer = (
        torch.optim.Adam(groups, rate, betas, fused=tuned or None)
        if adam
        else torch.optim.SGD(groups, work.sgd_rate(), settings["momentum"], fused=tuned or None)
    )

    def forward(x: torch.Tensor) -> torch.Tensor:
        return model(x.permute(0, 3, 1, 2) if tuned else x)

    def objective(x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = forward(x)
        loss = nn.functional.cross_entropy(logits, y)
        for kernel, factor in penalised.items():
            squares = kernel.detach().norm().square() if tuned else kernel.square().sum()
            loss = loss + factor * squares
        return loss, (logits.argmax(1) == y).float().mean()

    graphs = "reduce-overhead" if torch.cuda.is_available() else None  # CUDA graphs.
    step_objective = torch.compile(objective, mode=graphs) if compiled else objective
    images, labels = _tensors(work, "train", tuned)
    test_images, test_labels = _tensors(work, "test", tuned) if log else (images, labels)
    step, epoch_losses, accuracy = 0, list[float](), None
    for rows in work.epochs():
        if settings["reset_each_epoch"]:
            optimizer.state.clear()
        if settings["schedule"] == "plateau" and next_rate(rate, epoch_losses) < rate:
            rate /= 10
            for group in optimizer.param_groups:
                group["lr"] /= 10
        history = []
        for batch in torch.as_tensor(rows).long():
            step += 1
            for group in optimizer.param_groups if adam else ():
                group["eps"] = work.epsilon(step)
            optimizer.zero_grad()
            loss, batch_accuracy = step_objective(images.index_select(0, batch), labels[batch])
            loss.backward()
            optimizer.step()
            history.append((loss.detach().clone(), batch_accuracy.clone()))
        losses = torch.stack([loss for loss, _ in history]).tolist()
        epoch_losses.append(sum(losses) / len(losses))
        if log:
            model.eval()
            with torch.inference_mode():
                predicted = torch.cat([forward(x).argmax(1) for x in test_images.split(500)])
            accuracy = (predicted == test_labels).double().mean().item()
            model.train()
        end_of_epoch(losses)
    if log:
        torch.save(model.state_dict(), work.folder / "model.pt")
    return accuracy


def sweep(work: Work, trials: list[dict[str, float]], tuned: bool) -> dict[str, Any]:
    """The work's test split is the sweep's validation split."""
    scores = []
    for trial in trials:
        work.config["optimizer"] |= {name.split(".")[1]: value for name, value in trial.items()}
        scores.append(train(work, lambda losses: None, tuned, log=True) or 0)
    return {"validation_accuracy": max(scores)}


def knn(work: Work) -> dict[str, Any]:
    """Brute force, as a matrix product and `topk`. A search over k uses the last tenth."""
    (examples, labels), (queries, truth) = (_tensors(work, s, True) for s in ("train", "test"))
    examples, queries, start = examples.flatten(1), queries.flatten(1), time.perf_counter()

    def votes(examples: torch.Tensor, queries: torch.Tensor, k: int) -> torch.Tensor:
        norms = torch.linalg.vector_norm(examples, dim=1).square()
        distances = (
            torch.addmm(norms, block, examples.T, alpha=-2) for block in queries.split(128)
        )
        return labels[torch.cat([block.topk(k, largest=False).indices for block in distances])]

    k = work.config["model"]["k"]
    if ks := work.config["model"]["k_search"]:
        cut = len(examples) * 9 // 10
        found = votes(examples[:cut], examples[cut:], max(ks))
        k = max(ks, key=lambda k: (found[:, :k].mode().values == labels[cut:]).sum())
    accuracy = (votes(examples, queries, k).mode().values == truth).double().mean().item()
    return {"steady": time.perf_counter() - start, "accuracy": accuracy}
