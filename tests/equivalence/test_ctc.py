"""CTC's loss, decoding and the edit distance, against their definitions written out in full."""

import itertools
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from digits_jax.evaluation.string_metrics import count_edits
from digits_jax.ops import ctc
from digits_jax.pictures.text_lines import as_object_array
from digits_jax.tasks import TASKS

TASK = TASKS["sequence"]
ALPHABET = ("a", "b")
FRAMES = 5
LABELS = ["", "a", "ab", "aa", "aba", "aab", "bbb", "ababa"]


def collapse(path):
    return "".join(ALPHABET[code - 1] for code, _ in itertools.groupby(path) if code)


def paths_of(label, frames=FRAMES):
    every_path = itertools.product(range(3), repeat=frames)
    return np.array([path for path in every_path if collapse(path) == label]).reshape(-1, frames)


def sum_over_paths(logits, label):
    """The loss, and its gradient: each frame's probabilities less the paths' share of each code."""
    probabilities = np.exp(log_softmax(logits.astype(float), axis=1))
    paths = paths_of(label, len(logits))
    weights = probabilities[np.arange(len(logits)), paths].prod(axis=1)
    shares = np.einsum("p,pfc->fc", weights / weights.sum(), np.eye(3)[paths])
    return -np.log(weights.sum()), probabilities - shares


def random_logits(seed, lines, frames=FRAMES):
    return 2 * np.random.default_rng(seed).normal(size=(lines, frames, 3)).astype(np.float32)


@jax.jit
def loss_and_gradient(logits, codes):
    losses, backward = jax.vjp(lambda logits: TASK.loss(logits, codes), logits)
    return losses, backward(jnp.ones_like(losses))[0]


@given(st.integers(0, 10**6))
def test_the_loss_and_its_gradient_are_sums_over_all_paths(seed):
    logits, codes = random_logits(seed, len(LABELS)), ctc.encode(LABELS, ALPHABET)
    losses, gradients = zip(*map(sum_over_paths, logits, LABELS), strict=True)
    found_losses, found_gradients = loss_and_gradient(logits, codes)
    assert_allclose(found_losses, losses, rtol=1e-4, atol=1e-5)
    assert_allclose(found_gradients, gradients, atol=1e-4)
    in_numpy = ctc.compute_string_log_probabilities(log_softmax(logits, axis=2), codes)
    assert_allclose(-in_numpy, losses, rtol=1e-4, atol=1e-5)


def test_frames_that_are_certainly_blank_change_nothing():
    labels = ["", "a", "ab", "aa", "aba", "b", "bb", "ba"]
    logits = random_logits(0, len(labels))
    losses, gradients = zip(*map(sum_over_paths, logits[:, :3], labels), strict=True)
    logits[:, 3:] = [0, ctc.IMPOSSIBLE, ctc.IMPOSSIBLE]
    codes = np.pad(ctc.encode(labels, ALPHABET), ((0, 0), (0, 2)))
    found_losses, found_gradients = loss_and_gradient(logits, codes)
    assert_allclose(found_losses, losses, rtol=1e-4)
    assert_allclose(found_gradients[:, :3], gradients, atol=1e-4)


@pytest.mark.parametrize("label", LABELS)
def test_a_string_needs_as_many_frames_as_its_shortest_path(label):
    needed = ctc.count_frames_needed(label)
    for frames in range(1, 7):
        assert (len(paths_of(label, frames)) > 0) == (frames >= needed)


@given(st.integers(0, 10**6))
def test_decoding_follows_the_best_path_and_gives_the_whole_strings_probability(seed):
    lines = [log_softmax(random_logits(seed + n, 1, n % 5 + 1)[0], axis=1) for n in range(8)]
    texts, confidence = TASK.decode(as_object_array(lines), ALPHABET)
    assert texts.tolist() == [collapse(line.argmax(axis=1)) for line in lines]
    losses = [sum_over_paths(line, text)[0] for line, text in zip(lines, texts, strict=True)]
    assert_allclose(confidence, np.exp(-np.array(losses)), rtol=1e-4)


def test_a_batchs_accuracy_is_that_of_its_decoded_strings():
    logits = random_logits(1, 64)
    read = [collapse(line.argmax(axis=1)) for line in logits]
    labels = read[:40] + [text + "a" for text in read[40:50]] + [text[:-1] for text in read[50:]]
    accuracy = jax.jit(TASK.batch_accuracy)(logits, ctc.encode(labels, ALPHABET))
    assert accuracy == pytest.approx(np.mean(np.equal(read, labels)))


@cache
def edit_distance(left, right):
    if not left or not right:
        return len(left) + len(right)
    replace = edit_distance(left[1:], right[1:]) + (left[0] != right[0])
    return min(replace, edit_distance(left[1:], right) + 1, edit_distance(left, right[1:]) + 1)


@given(st.lists(st.tuples(*[st.text("01.é", max_size=7)] * 2), min_size=1, max_size=20))
def test_the_edits_are_as_few_as_the_recursive_definition_finds(pairs):
    labels, predicted = np.array(pairs, str).T
    assert count_edits(labels, predicted).total() == sum(edit_distance(*pair) for pair in pairs)
