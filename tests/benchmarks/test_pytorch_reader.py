"""Checks our CTC loss against PyTorch's, and that the PyTorch reader does the same work as ours."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from benchmarks.harness.prepare import write_workload
from digits_jax.data.loading import load_dataset
from digits_jax.models.classifier import ModelSpec
from digits_jax.models.preprocess import LinePreprocess, find_line_columns
from digits_jax.ops import ctc
from digits_jax.pictures.text_lines import as_object_array, pad_lines
from digits_jax.tasks import TASKS
from digits_jax.training.augmentation import DISTORTIONS, distort
from digits_jax.training.loop import initial_state, run_chunks
from tests.lines import tiny_config

pytestmark = pytest.mark.peers

NOTHING_RANDOM = {"model__dropout": 0.0} | {f"augment__{name}": 0.0 for name in DISTORTIONS}


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    yield torch
    torch.set_flush_denormal(False)  # Training turns it on for the whole process.


@pytest.fixture(scope="module")
def dataset(strings_source):
    """The printed strings, with noise in colour, so that turning them grey is tested too."""
    dataset = load_dataset(tiny_config(data__source=strings_source).data, task="sequence")
    rng = np.random.default_rng(0)
    lines = [
        line // 2 + rng.integers(0, 128, (*line.shape[:2], 3), np.uint8)
        for line in dataset.train.images
    ]
    return replace(dataset, train=replace(dataset.train, images=as_object_array(lines)))


def test_the_ctc_loss_and_its_gradient(torch):
    labels = ["123", "", "", "11", "1111", "1221", "3", "12312312"]
    frames = np.array([8, 8, 1, 3, 7, 8, 1, 8])  # Several have no frame to spare.
    codes = ctc.encode(labels, "123")
    logits = np.random.default_rng(0).normal(0, 3, (8, 8, 4)).astype(np.float32)
    is_in_line = (np.arange(8) < frames[:, None])[..., None]
    certain_blank = np.where(np.arange(4) == ctc.BLANK, 0, ctc.IMPOSSIBLE)[None, None]

    def our_losses(logits):
        # A model marks its padding in this way, and the loss is told no lengths.
        return TASKS["sequence"].loss(jax.numpy.where(is_in_line, logits, certain_blank), codes)

    tensor = torch.tensor(logits, dtype=torch.float64, requires_grad=True)
    expected = torch.nn.functional.ctc_loss(
        tensor.log_softmax(2).transpose(0, 1),
        torch.tensor(codes).long(),
        frames.tolist(),
        [len(label) for label in labels],
        reduction="none",
    )
    expected.sum().backward()
    assert_allclose(our_losses(logits), expected.detach().cpu(), rtol=1e-5, atol=1e-6)
    gradient = jax.grad(lambda logits: our_losses(logits).sum())(logits)
    assert_allclose(gradient, tensor.grad.cpu(), atol=2e-5)


@pytest.mark.parametrize(
    "fields",
    [
        {"model__hidden_sizes": (32, 32)},
        {
            "preprocess__grey": False,
            "model__filters": (32, 16, 16),
            "model__kernel_size": 3,
            "model__pool_after": (2, 2, 3),
        },
    ],
    ids=["residual", "colour, uneven padding and a tall stem"],
)
def test_the_same_weights_and_batches_give_the_same_losses(torch, dataset, tmp_path, fields):
    from benchmarks.baselines.pytorch import reader

    length = {"train__epochs": 1, "train__steps_per_epoch": 6, "optimizer__learning_rate": 5e-3}
    config = tiny_config(**length, **NOTHING_RANDOM, **fields, train__small_data_steps=1)
    workload = write_workload(config, dataset, tmp_path)
    spec = ModelSpec.of(config, dataset.train.image_shape, dataset.class_names)
    graph, state = initial_state(config, spec, dataset.train)

    split = reader.LineSplit(workload, "train")
    model = reader.build(workload, split)
    variables = nnx.merge(graph, state.params, state.model_state).named_variables()
    kernels = [np.array(array[...]) for name, array in variables.items() if name.endswith("kernel")]
    their_kernels = [param for param in model.parameters() if param.ndim > 1]
    with torch.no_grad():
        for theirs, ours in zip(their_kernels, kernels, strict=True):
            theirs.copy_(torch.tensor(ours.transpose(3, 2, 0, 1) if ours.ndim == 4 else ours.T))
    rows = torch.tensor(workload.load_array("batches")).long()
    batches = map(split.take, rows, workload.load_array("batch_widths").tolist())
    their_losses = list(reader.train(workload.config, model, batches, len(rows)))

    codes = ctc.encode(dataset.train.labels.tolist(), dataset.class_names)
    chunks = run_chunks(config, graph, state, replace(dataset.train, labels=codes))
    our_losses = np.concatenate([metrics.loss for _, metrics in chunks])
    assert our_losses[-1] < 0.9 * our_losses[0], "The loss is too flat to tell anything."
    assert_allclose(their_losses, our_losses, rtol=2e-4)


def test_the_same_random_numbers_give_the_same_augmentation(torch, dataset, tmp_path):
    from benchmarks.baselines.pytorch import lines

    strengths = {"rotation": 20.0, "zoom": 0.2, "shear": 0.3, "shift": 0.1, "polarity": 0.5}
    config = tiny_config()
    padded = pad_lines(dataset.train.images[:16], 96)
    mask = find_line_columns(padded)
    inputs = LinePreprocess(config.preprocess, dataset.train.image_shape)(padded)
    key = jax.random.key(0)
    ours = distort(inputs, frozenset(strengths), strengths, key, mask)

    workload = write_workload(config, dataset, tmp_path)
    batch = lines.LineSplit(workload, "train").take(torch.arange(16), 96)
    draws = jax.random.uniform(key, (lines.RANDOM_NUMBERS_PER_LINE, 16, 1, 1), minval=-1)
    x = lines.preprocess(workload.config["preprocess"], batch)
    theirs = lines.augment(strengths, x, batch.widths, torch.tensor(np.array(draws)))
    # Both are arranged as (lines, width, ...), so that the mask picks the lines' own columns.
    expected = np.array(ours).swapaxes(1, 2)[mask]
    assert_allclose(theirs.permute(0, 3, 2, 1).cpu().numpy()[mask], expected, atol=2e-4)


@pytest.mark.usefixtures("torch")
def test_a_whole_run_learns_and_both_programs_time_the_same_widths(session, strings_source):
    config = tiny_config(data__source=strings_source)
    workload = session.write_workload(config, session.load_dataset(config))
    arguments = {"workload": str(workload.folder)}
    jobs = [
        Job(catalogue.PYTORCH_READER, "run_recipe", arguments),
        Job(catalogue.PYTORCH_READER, "time_steps", arguments),
        Job(catalogue.OUR_READER, "time_steps", arguments),
    ]
    session.measure_in_turns("test", "test", jobs, rounds=1)
    run, their_steps, our_steps = session.record["rows"]
    assert run["accuracy"] > 0.7
    assert run["character_error_rate"] < 0.2
    assert their_steps["by_width"].keys() == our_steps["by_width"].keys() != set()


def test_dropout_keeps_the_mean_and_is_only_for_training(torch):
    from benchmarks.baselines.pytorch.reader_network import Reader

    # With no frame blocks, only the linear output layer comes after the dropout.
    settings = tiny_config().model.to_dict() | {"dropout": 0.25, "hidden_sizes": ()}
    torch.manual_seed(0)
    x = torch.randn(64, 1, 32, 32)
    widths = torch.full((64,), 32)
    model = Reader(settings, x, outputs=3)
    features = []
    model.output.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].detach()))
    model.blocks.eval()
    model(x, widths)
    model.eval()(x, widths)
    dropped, whole = features
    assert (dropped[whole > 0] == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean().item() == pytest.approx(whole.mean().item(), rel=0.03)
