"""From the inputs' effects on each row to its few reasons, and to the importance over all rows."""

import collections
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from ephris_jax.explanation.inputs import EDGES, Reason
from ephris_jax.explanation.observations import Observation, directions_of, joined
from ephris_jax.explanation.surrogate import Surrogate
from ephris_jax.explanation.wording import rounded

NUM_REASONS = 3
_CELLS_PER_PIECE = 1 << 22
# A cell near its column's mean has no effect, yet another value would have had one. So this much of a group's usual
# effect counts in its rank.
_USUAL_WEIGHT = 0.35
_LEAST_SHARE = 0.05  # of the first reason, for a later one


class Ranking:
    def __init__(self, surrogate: Surrogate, observations: list[Observation]) -> None:
        """The usual effects and the importance come from the observed rows."""
        rows, outputs = joined(observations)
        self._surrogate, inputs = surrogate, surrogate.inputs
        self._groups, self._into_groups = _grouped([each.group for each in inputs])
        # The words of a column add up before their size is taken, and so do all the ways through the edges.
        entries, into_entries = _grouped([each.owners for each in inputs])
        self._usual, totals = np.zeros(self._into_groups.shape[1], np.float32), np.zeros(into_entries.shape[1])
        for piece, effects in self._pieces(rows, outputs):
            self._usual += abs(surrogate.emphasised(rows[piece], effects) @ self._into_groups).sum(0) / len(rows)
            totals += abs(effects @ into_entries).sum(0)
        self._totals: dict[str, float] = collections.defaultdict(float)
        for first, total in zip(np.unique(entries, return_index=True)[1], totals.tolist(), strict=True):
            for owner in inputs[first].owners:
                self._totals[owner] += total / len(inputs[first].owners)

    def importance(self, names: Sequence[str]) -> dict[str, float]:
        """Shares that sum to one, with an entry for each of `names`. Where nothing has any effect, they are equal."""
        totals = dict.fromkeys(names, 0.0) | self._totals or {EDGES: 0.0}
        whole = sum(totals.values())
        shares = {name: total / whole if whole else 1 / len(totals) for name, total in totals.items()}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def reasons(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """[rows, NUM_REASONS] of `Reason` or None: for a class those that speak for it, for a number the largest."""
        is_numeric, shape = outputs.shape[1] == 1, (len(rows), NUM_REASONS)
        speakers, sizes = np.full(shape, -1), np.zeros(shape)
        for piece, effects in self._pieces(rows, outputs) if self._surrogate.inputs else ():
            by_group, each = effects @ self._into_groups, np.arange(len(effects))
            scores = np.hypot(
                self._surrogate.emphasised(rows[piece], effects) @ self._into_groups, _USUAL_WEIGHT * self._usual
            )
            scores *= by_group != 0 if is_numeric else by_group > 0
            least = _LEAST_SHARE * scores.max(1)
            for place in range(NUM_REASONS):
                best = scores.argmax(1)
                sizes[piece, place] = size = by_group[each, best]
                members = np.where(self._groups == best[:, None], effects * np.sign(size)[:, None], -np.inf)
                speakers[piece, place] = np.where(scores[each, best] > least, members.argmax(1), -1)
                scores[each, best] = 0
        sizes *= self._surrogate.scale
        return _without_repeats(*self._described(rows, speakers.ravel(), sizes.ravel(), is_numeric))

    def _described(self, rows: np.ndarray, speakers: np.ndarray, sizes: np.ndarray, is_numeric: bool) -> np.ndarray:
        """[2, rows, NUM_REASONS]: the reasons, and their texts without the sizes."""
        (reasons, texts) = described = np.full((2, len(speakers)), None, object)
        order = np.argsort(speakers, kind="stable")
        inputs, starts = np.unique(speakers[order], return_index=True)
        for at, places in zip(inputs, np.split(order, starts[1:]), strict=False):
            if at < 0:
                continue
            plain = self._surrogate.inputs[at].describe(rows[places // NUM_REASONS])
            found = zip(plain, sizes[places].tolist(), strict=True)
            texts[places] = np.fromiter((reason.text for reason in plain), object, len(places))
            reasons[places] = np.fromiter(
                (_sized(reason, size, is_numeric) for reason, size in found), object, len(places)
            )
        return described.reshape(2, len(rows), NUM_REASONS)

    def _pieces(self, rows: np.ndarray, outputs: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        step = _CELLS_PER_PIECE // max(len(self._surrogate.inputs), 256)
        for start in range(0, len(rows), step):
            piece = slice(start, start + step)
            yield piece, self._surrogate.effects(rows[piece], directions_of(outputs[piece]))


def _without_repeats(reasons: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Several inputs may say the same of a node, as they do of one without edges. Later reasons move up."""
    is_repeat = np.tril(texts[:, :, None] == texts[:, None, :], -1).any(2)
    reasons[is_repeat] = None
    return np.take_along_axis(reasons, np.argsort(is_repeat, kind="stable"), 1)


def _sized(reason: Reason, size: float, is_numeric: bool) -> Reason:
    text = f"{reason.text} ({'+' if size > 0 else ''}{rounded(size)})" if is_numeric else reason.text
    return Reason(text, *reason[1:-1], size)


def _grouped(keys: Sequence[Hashable]) -> tuple[np.ndarray, sp.csr_array]:
    """A number for each key, and the matrix that sums the columns of equal keys."""
    numbers: dict[Hashable, int] = {}
    codes = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)
    return codes, sp.csr_array(
        (np.ones(len(keys), np.float32), (np.arange(len(keys)), codes)), (len(keys), len(numbers))
    )
