import signal

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import digits_jax
from digits_jax.training.augmentation import distort
from digits_jax.training.length import TrainingLength
from digits_jax.training.line_batches import choose_padded_widths, make_line_batches
from tests.lines import tiny_config
from tests.processes import log, model_bytes

WIDTHS = 4 * np.random.default_rng(0).geometric(0.1, 640) + 28


@given(st.integers(0, 1000), st.integers(1, 39))
def test_a_pass_has_every_line_once_and_can_be_resumed(seed, first_step):
    length = TrainingLength(batch_size=32, steps_per_epoch=20, steps=10**5)

    def take(start):
        batches = make_line_batches(
            "reshuffle", seed, choose_padded_widths(WIDTHS, length), length, start
        )
        return [
            (rows.tolist(), width)
            for _, (rows, width) in zip(range(start, 40), batches, strict=False)
        ]

    batches = take(0)
    assert take(first_step) == batches[first_step:]
    assert batches[:20] != batches[20:]
    assert sorted(row for rows, _ in batches[:20] for row in rows) == list(range(640))
    assert all(WIDTHS[rows].max() <= width for rows, width in batches)
    assert np.mean([width for _, width in batches]) < 1.6 * WIDTHS.mean()


def test_a_short_run_compiles_one_width_and_a_long_one_a_few():
    assert len(set(choose_padded_widths(WIDTHS, TrainingLength(32, 20, 20)))) == 1
    assert len(set(choose_padded_widths(WIDTHS, TrainingLength(32, 20, 10**6)))) == 5


def test_augmentation_ignores_the_padding_and_keeps_a_long_lines_ends():
    strengths = {"rotation": 15.0, "zoom": 0.15, "shear": 0.2, "shift": 0.07, "polarity": 0.5}
    lines = np.zeros((16, 32, 384, 1), np.float32)
    lines[:, 10:22, 8:14] = lines[:, 10:22, 306:312] = 1
    lines[:, :, 320:] = 99
    mask = np.tile(np.arange(384) < 320, (16, 1))
    run = jax.jit(
        lambda x, mask: distort(x, frozenset(strengths), strengths, jax.random.key(0), mask)
    )
    padded = np.asarray(run(lines, mask))[:, :, :320]
    assert_allclose(padded, run(lines[:, :, :320], mask[:, :320]), atol=1e-4)
    ink = abs(padded - padded[:, :1, 160:161])
    for end in (ink[:, :, :160], ink[:, :, 160:]):
        assert_allclose(end.sum(axis=(1, 2, 3)), 72, rtol=0.25)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU repeats its bits")
def test_a_stopped_reader_ends_with_the_same_bits(tiny_reader, strings_source):
    config = tiny_config(data__source=strings_source)

    def stop(task, done, total):
        if task == "training" and done > 100:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        digits_jax.train(config, "run", stop)
    digits_jax.train(config, "run")
    assert model_bytes("run") == model_bytes(tiny_reader.workdir)
    assert log("run") == log(tiny_reader.workdir)
