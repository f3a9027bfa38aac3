"""Trains a benchmark's MLP or CNN in PyTorch, from the same weights and batches as digits_jax.

There are three variants:

- *Plain* PyTorch has the default settings.
- *Tuned* keeps images in memory with their channels last, which makes convolutions faster. Its
  optimizer is fused (it updates the weights in one operation), and applies the weight penalty.
- *Compiled* is tuned, and also runs the forward pass and the loss through `torch.compile`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.baselines import plateau
from benchmarks.baselines.pytorch.data import load_tensors
from benchmarks.baselines.pytorch.layers import build_model
from benchmarks.harness.workload import EndOfEpoch, Workload

_TEST_BATCH_SIZE = 500


def train(
    workload: Workload,
    end_of_epoch: EndOfEpoch,
    tuned: bool = False,
    compiled: bool = False,
    log: bool = False,
) -> float | None:
    """Train the network, and report the end of each epoch so that the epochs can be timed.

    Args:
        workload: The data, layers, starting weights and batches.
        end_of_epoch: Is called after each epoch, with the loss of each of its steps.
        tuned: Whether to use the tuned variant.
        compiled: Whether to use `torch.compile`.
        log: Whether to do all that a real training script does: score the test split after every
            epoch, and save the model at the end.

    Returns:
        The last test accuracy, or None without `log`.
    """
    trainer = _Trainer(workload, tuned, compiled)
    images, labels = load_tensors(workload, "train", channels_last=tuned)
    test_split = load_tensors(workload, "test", channels_last=tuned) if log else None
    accuracy = None
    for batches in workload.epochs():
        losses = trainer.train_epoch(images, labels, batches)
        if test_split is not None:
            accuracy = trainer.score(*test_split)
        end_of_epoch(losses)
    if log:
        torch.save(trainer.model.state_dict(), workload.folder / "model.pt")
    return accuracy


def sweep(workload: Workload, trials: list[dict[str, float]], tuned: bool) -> dict[str, Any]:
    """Train once for each of several optimizer settings, in one process.

    Args:
        workload: The data and the recipe. Its test split must hold the sweep's validation images.
        trials: The settings of each run, such as `{"optimizer.momentum": 0.9}`.
        tuned: Whether to use the tuned variant.

    Returns:
        The best "validation_accuracy".
    """
    accuracies = []
    for trial in trials:
        for name, value in trial.items():
            workload.config["optimizer"][name.removeprefix("optimizer.")] = value
        accuracy = train(workload, lambda losses: None, tuned, log=True)
        accuracies.append(accuracy or 0)
    return {"validation_accuracy": max(accuracies)}


class _Trainer:
    """A network and its optimizer, with the state that passes from one epoch to the next."""

    def __init__(self, workload: Workload, tuned: bool, compiled: bool) -> None:
        self.workload = workload
        self.settings = workload.config["optimizer"]
        self.uses_adam = "adam" in self.settings["name"]
        self.tuned = tuned
        self.model, named_modules = build_model(workload)
        if tuned:
            self.model.to(memory_format=torch.channels_last)

        # The loss gains each of these kernels' sum of squares, times its factor.
        self.penalties: dict[Tensor, float] = {}
        for name, factor in workload.penalty_factors().items():
            kernel = named_modules[name.removesuffix(".kernel")].weight
            self.penalties[kernel] = factor
        self.optimizer = self._build_optimizer()

        self.loss_fn = _make_loss_fn(self.model, self.penalties, tuned)
        if compiled:
            # On a GPU, this mode records the operations once and replays them (CUDA graphs).
            mode = "reduce-overhead" if torch.cuda.is_available() else None
            self.loss_fn = torch.compile(self.loss_fn, mode=mode)

        self.step = 0
        self.learning_rate = self.settings["learning_rate"]
        self.epoch_losses: list[float] = []

    def train_epoch(self, images: Tensor, labels: Tensor, batches: np.ndarray) -> list[float]:
        """Take a step for each row of positions in `batches`, and return the steps' losses."""
        self._start_epoch()
        history = []
        for rows in torch.as_tensor(batches).long():
            self.step += 1
            if self.uses_adam:
                for group in self.optimizer.param_groups:
                    group["eps"] = self.workload.adam_epsilon(self.step)
            self.optimizer.zero_grad()
            loss, accuracy = self.loss_fn(images.index_select(0, rows), labels[rows])
            loss.backward()
            self.optimizer.step()
            # Keep both figures, as digits_jax does. Copy them, since CUDA graphs reuse the memory.
            history.append((loss.detach().clone(), accuracy.clone()))
        losses = torch.stack([loss for loss, _ in history]).tolist()
        self.epoch_losses.append(sum(losses) / len(losses))
        return losses

    def score(self, images: Tensor, labels: Tensor) -> float:
        """Return the network's accuracy on some held-out images."""
        self.model.eval()
        with torch.inference_mode():
            batches = images.split(_TEST_BATCH_SIZE)
            predicted = [_forward(self.model, batch, self.tuned).argmax(1) for batch in batches]
        self.model.train()
        return (torch.cat(predicted) == labels).double().mean().item()

    def _start_epoch(self) -> None:
        """Reset the momentum and lower the learning rate, if the recipe asks for either."""
        if self.settings["reset_each_epoch"]:
            self.optimizer.state.clear()
        if self.settings["schedule"] != "plateau":
            return
        if plateau.should_lower_rate(self.learning_rate, self.epoch_losses):
            self.learning_rate /= plateau.RATE_DIVISOR
            for group in self.optimizer.param_groups:
                group["lr"] /= plateau.RATE_DIVISOR

    def _build_optimizer(self) -> torch.optim.Optimizer:
        """Build Adam or SGD, whichever the recipe has."""
        groups: list[dict[str, Any]] = []
        for kernel, factor in self.penalties.items():
            # The penalty's gradient is 2 * factor * kernel, which is what weight decay adds.
            weight_decay = 2 * factor if self.tuned else 0
            groups.append({"params": [kernel], "weight_decay": weight_decay})
        others = [param for param in self.model.parameters() if param not in self.penalties]
        groups.append({"params": others})

        fused = True if self.tuned else None  # None leaves the choice to PyTorch.
        momentum = self.settings["momentum"]
        if self.uses_adam:
            betas = (momentum, self.settings["beta2"])
            return torch.optim.Adam(groups, self.settings["learning_rate"], betas, fused=fused)
        return torch.optim.SGD(groups, self.workload.sgd_learning_rate(), momentum, fused=fused)


def _forward(model: nn.Module, images: Tensor, tuned: bool) -> Tensor:
    """Compute the logits. Tuned images have their channels last, so their axes are relabelled."""
    return model(images.permute(0, 3, 1, 2) if tuned else images)


def _make_loss_fn(
    model: nn.Module, penalties: dict[Tensor, float], tuned: bool
) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """Make the function from a batch's images and labels to its loss and accuracy."""

    def loss_fn(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        logits = _forward(model, images, tuned)
        loss = nn.functional.cross_entropy(logits, labels)
        for kernel, factor in penalties.items():
            # When tuned, the optimizer applies the penalty, so here it needs no gradient.
            squares = kernel.detach().norm().square() if tuned else kernel.square().sum()
            loss = loss + factor * squares
        return loss, (logits.argmax(1) == labels).float().mean()

    return loss_fn
