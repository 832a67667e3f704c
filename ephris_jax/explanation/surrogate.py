"""A readable stand-in for the model: a sum of terms, each on one input, on two, or on a block that is read linearly.

A term's effect on a row goes to its input, or half to each of two, which is the Shapley value of centred terms.
"""

import dataclasses

import numpy as np

from ephris_jax.encoding.relations import has_relations
from ephris_jax.explanation.columns import Cells, NeighbourColumns, OwnColumns, with_node_type
from ephris_jax.explanation.edges import EdgeColumns, EdgeSummaries
from ephris_jax.explanation.inputs import EDGES, Family
from ephris_jax.explanation.observations import Explainable, Observation, joined
from ephris_jax.explanation.rules import Rule, RuleSearch
from ephris_jax.explanation.sides import sides_of
from ephris_jax.explanation.sparse_ridge import FIRST_PENALTY, fit_blocks
from ephris_jax.explanation.votes import find_votes
from ephris_jax.explanation.wide import Components, WideEffects
from ephris_jax.graph import Edges

_ROUNDS = 3  # of the search for rules in the residuals


class Surrogate:
    def __init__(self, problem: Explainable, observations: list[Observation]) -> None:
        graph, (rows, outputs) = problem.graph, joined(observations)
        if problem.reads_plain_graph:  # what it cannot read is no reason, however well it fits
            graph = dataclasses.replace(graph, edges=Edges(graph.edges.ends), node_types=None)
        outputs -= outputs.mean(0)
        self.scale = abs(outputs).max() or 1  # the unit of its effects, since float32 could not hold every target's
        outputs /= self.scale

        cells, edge_columns, sides = (
            Cells(with_node_type(graph, rows)),
            EdgeColumns(graph),
            sides_of(graph, has_relations(graph)),
        )
        self.entries = [*cells.titles, *edge_columns.titles, *[EDGES] * bool(sides)]  # of the importance
        self._families: list[Family] = [OwnColumns(cells, rows, outputs)]
        self._families += [NeighbourColumns(cells, side, rows, outputs) for side in sides]
        self._families += [EdgeSummaries(side, edge_columns) for side in sides]
        self._votes = find_votes(graph, problem.target, sides, edge_columns, observations)
        label_free, shares = self._read(rows, self._families), [each.observed(observations) for each in self._votes]
        self.inputs = [each for family in (*self._families, *self._votes) for each in family.inputs]
        self._num_ruled, self._first_vote = len(self.inputs), label_free.shape[1]

        blocks = [votes.design(own) for votes, own in zip(self._votes, shares, strict=True)]
        components = Components(cells, problem.encoded.points, len(rows)) if cells.is_wide else None
        blocks += components.designs(rows, sides[0] if sides else None) if components else []
        is_category = [each.is_category for each in self.inputs]
        search = RuleSearch(np.hstack([label_free, *shares]), is_category, len(self._families[0].inputs))
        slopes: list[Rule] = [(shape,) for at in range(label_free.shape[1]) for shape in search.slope(at)]
        self._bins = search.bins
        block_weights, self._rules, self.fit = _fit(blocks, slopes, search, outputs)

        self._vote_weights, self._wide = block_weights[: len(self._votes)], []
        if components:
            # Features two steps away are fitted, so that labels do not get their credit, but are no reason to give.
            for weights, side in zip(block_weights[len(self._votes) :], [None, *sides[:1]], strict=False):
                self._wide += [WideEffects(components, weights, side)] if weights.any() else []
        self.inputs += [each for wide in self._wide for each in wide.inputs]

    def effects(self, rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """[rows, inputs]: how far each input moves a row's outputs along its `directions` [rows, C]."""
        values = self._read(rows, [*self._families, *self._votes])
        used = {shape.input for rule, _, _ in self._rules for shape in rule}
        codes = {at: self._bins[at].codes(values[:, at]) for at in used}
        effects = np.zeros((self._num_ruled, len(rows)), np.float32)
        for rule, mean, weights in self._rules:
            term = np.prod([shape.by_bin[codes[shape.input]] for shape in rule], 0) - mean
            for shape in rule:
                effects[shape.input] += term * (directions @ weights) / len(rule)
        if self._votes:
            pairs = zip(self._votes, self._vote_weights, strict=True)
            effects[self._first_vote :] += np.hstack([votes.effects(rows, own, directions) for votes, own in pairs]).T
        return np.hstack([effects.T, *(wide.effects(rows, directions) for wide in self._wide)])

    def emphasised(self, rows: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The `effects` by which reasons are ranked."""
        effects = effects.copy()
        if self._votes:
            effects[:, self._first_vote : self._num_ruled] *= np.hstack([votes.emphasis(rows) for votes in self._votes])
        return effects

    @staticmethod
    def _read(rows: np.ndarray, families: list[Family]) -> np.ndarray:
        return np.hstack([family.read(rows) for family in families])


def _fit(
    blocks: list[np.ndarray], rules: list[Rule], search: RuleSearch, outputs: np.ndarray
) -> tuple[list[np.ndarray], list[tuple[Rule, float, np.ndarray]], float]:
    """Each block's weights; the rules that are kept, with their means and weights; and the variance explained."""
    deviations = [np.sqrt(block.var(0).sum()) + 1e-9 for block in blocks]
    scaled = [(block - block.mean(0)) / deviation for block, deviation in zip(blocks, deviations, strict=True)]
    fixed = np.hstack([outputs[:, :0], *scaled], dtype=np.float32)
    variance = (outputs**2).sum() / len(outputs)
    if search.bins:  # before a slope has taken most of a threshold's effect
        rules = rules + search.propose(outputs, variance, rules, np.zeros(len(search.bins)))
    widths, penalties = [block.shape[1] for block in blocks], np.full(len(blocks) + len(rules), FIRST_PENALTY)
    for rounds_left in range(_ROUNDS, -1, -1):
        terms = np.array([search.values(rule) for rule in rules], np.float32).reshape(-1, len(outputs)).T
        design = np.hstack([fixed, terms - terms.mean(0)])
        numbers = np.repeat(np.arange(len(penalties)), np.array(widths + [1] * len(rules), int))
        weights, penalties = fit_blocks(design, outputs, numbers, penalties)
        residuals, of_rules = outputs - design @ weights.astype(np.float32), weights[fixed.shape[1] :]
        effects = np.bincount(np.array([rule[0].input for rule in rules], int), (of_rules**2).sum(1), len(search.bins))
        if not rounds_left or not search.bins or not (new := search.propose(residuals, variance, rules, effects)):
            break
        rules, penalties = rules + new, np.append(penalties, np.full(len(new), FIRST_PENALTY))
    by_block = np.split(weights, np.cumsum(widths, dtype=int))
    kept = [each for each in zip(rules, terms.mean(0), by_block[-1], strict=True) if each[2].any()]
    fit = 1 - (residuals**2).sum() / len(outputs) / variance if variance else 1.0
    return [own / deviation for own, deviation in zip(by_block, deviations, strict=False)], kept, float(fit)
