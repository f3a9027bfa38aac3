"""Connectionist temporal classification (CTC): from a score for each frame to a string.

A reader gives each frame, which is a narrow strip of a line, a probability for every character and
for the *blank*, which means "no character". Choosing one of those for each frame gives a *path*. To
get a path's string, merge each run of equal choices, and then drop the blanks. With - for the
blank, the paths `44-42` and `4-422` both spell 442. A string's probability is the sum over all its
paths, so nobody has to say where in a picture each character is (Graves et al. 2006).

Here a character is its *code*: its place in the alphabet, counted from 1. The blank's code is 0.
Training uses `optax.ctc_loss`. These functions use NumPy, so that predicting compiles nothing more.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLANK = 0
# The logit of something that can't happen. Minus infinity would turn gradients into NaN.
IMPOSSIBLE = -1e4

Codes = NDArray[np.int32]  # A row for each string: its characters' codes, and then blanks.


def count_frames_needed(text: str) -> int:
    """Find the length of a string's shortest path.

    Args:
        text: The string.

    Returns:
        One frame for each character, and one for a blank between each two equal neighbours.
    """
    return len(text) + sum(left == right for left, right in pairwise(text))


def encode(texts: Sequence[str], alphabet: Sequence[str]) -> Codes:
    """Turn strings into codes.

    Args:
        texts: The strings.
        alphabet: The characters, which include all that the strings have.

    Returns:
        A row for each string. There is at least one column, even if every string is empty.
    """
    code_of = {character: code for code, character in enumerate(alphabet, start=1)}
    codes = np.full((len(texts), max([1, *map(len, texts)])), BLANK, np.int32)
    for row, text in zip(codes, texts, strict=True):
        row[: len(text)] = [code_of[character] for character in text]
    return codes


def spell(codes: Codes, alphabet: Sequence[str]) -> list[str]:
    """Undo `encode`.

    Args:
        codes: A row for each string.
        alphabet: The characters.

    Returns:
        The strings.
    """
    characters = ["", *alphabet]
    return ["".join([characters[code] for code in row]) for row in codes.tolist()]


def decode_best_path(scores: Any) -> Any:
    """Read the path that takes each frame's highest score. This is called greedy decoding.

    Args:
        scores: Logits or log-probabilities, of shape (lines, frames, codes), in NumPy or in JAX.

    Returns:
        Each line's string as codes, with the shape (lines, frames), in the same kind of array.
    """
    xp = scores.__array_namespace__()  # This is `numpy` or `jax.numpy`.
    path = scores.argmax(axis=2)
    previous = xp.pad(path[:, :-1], ((0, 0), (1, 0)), constant_values=BLANK)
    merged = xp.where(path == previous, BLANK, path)
    # A stable sort moves the blanks to the end, and keeps the characters in their order.
    order = xp.argsort(merged == BLANK, axis=1, stable=True)
    return xp.take_along_axis(merged, order, axis=1)


def compute_string_log_probabilities(
    log_probabilities: NDArray[Any], codes: Codes
) -> NDArray[np.float64]:
    """Add up the probabilities of all the paths that spell a string. This is the forward algorithm.

    Args:
        log_probabilities: A reader's outputs, of shape (lines, frames, codes).
        codes: A string for each line.

    Returns:
        The logarithm of each string's probability. It is minus infinity if the string has no path.
    """
    lines, frames, _ = log_probabilities.shape
    lengths = np.count_nonzero(codes, axis=1)
    longest = lengths.max(initial=0)
    # A path goes through these states in order: a blank, the first character, a blank, and so on.
    states = np.full((lines, 2 * longest + 1), BLANK)
    states[:, 1::2] = codes[:, :longest]
    # It may jump over a blank, unless the characters on both sides of that blank are equal.
    may_jump = states[:, 2:] != states[:, :-2]

    # `reached` is the log-probability of all the paths that are in each state after a frame.
    reached = np.full(states.shape, -np.inf)
    reached[:, 0] = 0
    for frame in range(frames):
        arriving = reached.copy()
        arriving[:, 1:] = np.logaddexp(arriving[:, 1:], reached[:, :-1])
        jumping = np.where(may_jump, reached[:, :-2], -np.inf)
        arriving[:, 2:] = np.logaddexp(arriving[:, 2:], jumping)
        reached = arriving + np.take_along_axis(log_probabilities[:, frame], states, axis=1)

    # A path ends on the string's last character, or on the blank after it.
    rows = np.arange(lines)
    on_character = np.where(lengths > 0, reached[rows, 2 * lengths - 1], -np.inf)
    return np.logaddexp(on_character, reached[rows, 2 * lengths])
