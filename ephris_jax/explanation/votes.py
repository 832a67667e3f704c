"""The labels that reach a node along the edges, and the nodes that they come from."""

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp

from ephris_jax.explanation import wording
from ephris_jax.explanation.edges import EdgeColumns
from ephris_jax.explanation.inputs import EDGES, Input, Reason, strongest
from ephris_jax.explanation.observations import Observation
from ephris_jax.explanation.sides import Side, row_means
from ephris_jax.graph import Amounts, Graph, Target

_MOST_RELATIONS = 6  # beside the plain graph's routes
_MOST_DESIGN_COLUMNS = 400
_IMAGINED_LABELS = (0.5, 0.1, 0.1)  # at each number of steps, added to those that a node's shares divide by
_MOST_KEPT, _MOST_PASSED_ON, _MOST_WRITTEN = 20, 4, 5  # ids
_FAR_EMPHASIS, _LEAST_NAMED_SHARE = 0.6, 0.2
_ROWS_PER_PIECE = 8192
_WHERE = ("neighbours", "nodes within two steps", "nodes within three steps")
# A route that brings no label says nothing about the shorter ones.
_WHERE_NONE = ("neighbours", "nodes two steps away", "nodes three steps away through unlabelled ones")


@dataclasses.dataclass(frozen=True)
class Route:
    """One step goes to a node's neighbours; two go to the nodes that share one with it; three to their neighbours."""

    links: sp.csr_array  # [N, N] ones
    steps: int
    adjective: str = ""
    phrase: str = ""  # which edges, if not all
    column: Any = None

    @functools.cached_property
    def later_steps(self) -> list[sp.csr_array]:
        """From the labels' end."""
        if self.steps == 1:
            return []
        back = row_means(self.links.T.tocsr() if self.adjective else self.links)
        return [back] * (self.steps - 1)

    def relay(self, values: np.ndarray) -> np.ndarray:
        """[N, *]: what each node would pass to one that links to it. Labelled nodes block the longest route."""
        is_open = values[:, -1:] == 0
        for step in self.later_steps:
            values = step @ values
            if self.steps > 2:
                values *= is_open
        return values

    def shares(self, relayed: np.ndarray, rows: np.ndarray) -> np.ndarray:
        heard = self.links[rows] @ relayed
        return heard[:, :-1] / (heard[:, -1:] + np.float32(_IMAGINED_LABELS[self.steps - 1]))


class Ballots:
    """Each label as a vote for its class, or for a number above or below the mean."""

    def __init__(self, target: Target, num_nodes: int) -> None:
        self.target, self._num_nodes = target, num_nodes
        self.is_numeric = isinstance(target, Amounts)
        self.votes = self.of(target)

    def of(self, seen: Target) -> np.ndarray:
        """[N, G + 1], with a last column that marks the labelled nodes."""
        if isinstance(seen, Amounts):
            assert isinstance(self.target, Amounts)
            unit = abs(self.target.values).max() or 1  # so that their squares fit in a float
            known = self.target.values / unit
            scores = (seen.values / unit - known.mean()) / (known.std() or 1)
            cast = np.column_stack([scores, -scores]).clip(0)
        else:
            cast = seen.codes[:, None] == np.arange(len(seen.classes))
        votes = np.zeros((self._num_nodes, cast.shape[1] + 1), np.float32)
        votes[seen.rows, :-1], votes[seen.rows, -1] = cast, 1
        return votes

    @functools.cached_property
    def worth(self) -> np.ndarray:
        """[G, *]: what a vote says beyond an average label, so that no labels and usual ones both say nothing."""
        if isinstance(self.target, Amounts):
            return np.array([[1], [-1]], np.float32)
        return (np.eye(len(self.target.classes)) - self.target.counts / len(self.target.rows)).astype(np.float32)


class Votes:
    """One route's. Its inputs are the shares of each class, or of the numbers above and below the mean."""

    def __init__(self, graph: Graph, route: Route, ballots: Ballots, owners: tuple[str, ...]) -> None:
        self._route, self._ballots, self._ids = route, ballots, graph.ids
        self._is_isolated = np.diff(graph.adjacency.indptr) == 0
        self._relayed = route.relay(ballots.votes)
        group, count = ("labels", route.steps, route.adjective, route.phrase), len(ballots.worth)
        self.inputs = [Input(group, owners, functools.partial(self._describe, choice)) for choice in range(count)]

    def read(self, rows: np.ndarray) -> np.ndarray:
        return self._route.shares(self._relayed, rows)

    def observed(self, observations: list[Observation]) -> np.ndarray:
        """As `read`, with only the labels that the model saw for each row."""
        route, ballots = self._route, self._ballots
        return np.vstack([route.shares(route.relay(ballots.of(each.target)), each.rows) for each in observations])

    def design(self, shares: np.ndarray) -> np.ndarray:
        return shares @ self._ballots.worth

    def effects(self, rows: np.ndarray, weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """[rows, inputs]. Neighbours that speak against the predicted class are no part of the reason for it."""
        effects = self.read(rows) * (directions @ (self._ballots.worth @ weights).T)
        return effects if self._ballots.is_numeric else effects.clip(0)

    def emphasis(self, rows: np.ndarray) -> np.ndarray:
        """[rows, inputs]: factors on the rank. A far vote counts less, and least if most of its voters go unnamed."""
        if self._route.steps == 1:
            return np.ones((len(rows), len(self.inputs)), np.float32)
        named = _MOST_WRITTEN / (self._route.links[rows] @ self._num_voters).clip(1)
        return _FAR_EMPHASIS * named.clip(_LEAST_NAMED_SHARE, 1)

    @functools.cached_property
    def _num_voters(self) -> np.ndarray:
        """[N, inputs]: the paths that each node relays."""
        counts = (self._ballots.votes[:, :-1] > 0).astype(np.float32)
        for step in self._route.later_steps:
            counts = step.sign() @ counts
        return counts

    def _describe(self, choice: int, rows: np.ndarray) -> list[Reason]:
        target, votes, route = self._ballots.target, self._ballots.votes, self._route
        # A rule may rest on the lack of some label. The nodes to name are then those that are there.
        is_present = self.read(rows)[:, choice] > 0
        named = np.empty(len(rows), object)
        for weights, among in ((votes[:, choice], is_present), (votes[:, -1], ~is_present)):
            if among.any():
                named[among] = self._voters(weights, rows[among])
        edges = f"{route.adjective}edges {route.phrase}".strip()
        over = "" if edges == "edges" else f" over {edges}"
        where, none = _WHERE[route.steps - 1] + over, f"no labelled {_WHERE_NONE[route.steps - 1]}{over}"
        lacks = ["it has 0 neighbours" if is_isolated else none for is_isolated in self._is_isolated[rows].tolist()]
        if isinstance(target, Amounts):
            weights = np.column_stack([np.nan_to_num(target.values_by_node(len(votes))), votes[:, -1]])
            totals, counts = (route.links[rows] @ route.relay(weights)).T
            values = (totals / counts.clip(1e-12)).tolist()
            facts = [f"labelled {where} average {wording.rounded(mean)}" for mean in values]
        else:
            name, label = target.class_names[choice], target.classes.tolist()[choice]
            values = [label if has else None for has in is_present.tolist()]
            facts = [f"{where} labelled {'' if has else 'other than '}{name}" for has in is_present.tolist()]
        return [
            Reason(f"{fact}: {_listed(ids)}" if ids else lack, "labels", route.column, value, ids)
            for fact, lack, found, ids in zip(facts, lacks, values, named, strict=True)
            for value in [found if ids else None]
        ]

    def _voters(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each row, the ids of the nodes that weigh most. Each step keeps only a few, so hubs cost no more."""
        reached = sp.diags_array(weights, format="csr")
        reached.eliminate_zeros()
        for step in self._route.later_steps:
            reached = _heaviest(step @ reached, _MOST_PASSED_ON)
            if self._route.steps > 2:
                reached = sp.diags_array(1 - self._ballots.votes[:, -1]) @ reached
        found: list[tuple[Any, ...]] = []
        for start in range(0, len(rows), _ROWS_PER_PIECE):
            best = _heaviest(self._route.links[rows[start : start + _ROWS_PER_PIECE]] @ reached, _MOST_KEPT)
            ids, ends = (best.indices if self._ids is None else self._ids[best.indices]).tolist(), best.indptr.tolist()
            found += [tuple(ids[first:last]) for first, last in itertools.pairwise(ends)]
        return np.fromiter(found, object, len(found))


def find_votes(
    graph: Graph, target: Target, sides: list[Side], columns: EdgeColumns, observations: list[Observation]
) -> list[Votes]:
    """The plain graph's routes, and the few by direction or kind of edge that go most with the model's answers."""
    if not sides:
        return []
    ballots, seen = Ballots(target, graph.num_nodes), max(observations, key=lambda each: len(each.rows))
    outputs, votes = seen.outputs - seen.outputs.mean(0), ballots.of(seen.target)

    def agreement(route: Route) -> float:
        design = route.shares(route.relay(votes), seen.rows) @ ballots.worth
        return np.linalg.norm(design.T @ outputs) / (np.linalg.norm(design - design.mean(0)) + 1e-9)

    count = min(_MOST_RELATIONS, max(_MOST_DESIGN_COLUMNS // len(ballots.worth) - 3, 1))
    best: list[tuple[float, Route]] = []
    for side in sides:
        if side.pairs is None:
            continue
        for kind in [None] * bool(side.adjective) + list(columns.kinds):
            links, phrase, column = side.links, "", None
            if kind is not None:
                links = side.pairs.matrix(side.pairs.total(kind.members).clip(max=1)).copy()
                links.eliminate_zeros()
                phrase, column = kind.phrase, kind.column
                if links.nnz in (0, side.links.nnz):
                    continue
            routes = (Route(links, steps, side.adjective, phrase, column) for steps in (1, 2))
            best += [(agreement(route), route) for route in routes]
            best = [best[at] for at in strongest(np.array([score for score, _ in best]), count)]
    kept = [Route(sides[0].links, steps) for steps in (1, 2, 3)] + [route for _, route in best]
    return [Votes(graph, route, ballots, (*dict.fromkeys([*columns.owners(route.column), EDGES]),)) for route in kept]


def _heaviest(matrix: sp.csr_array, count: int) -> sp.csr_array:
    """Up to `count` entries of each row, stored by falling weight."""
    matrix = sp.csr_array(matrix)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    sizes = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    order = np.argsort(rows - matrix.data / (2.0 * matrix.data.max(initial=1e-30)).astype(np.float64), kind="stable")
    kept = order[np.arange(len(rows)) - matrix.indptr[rows] < count]
    starts = np.r_[0, np.cumsum(sizes.clip(max=count))]
    return sp.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


def _listed(ids: tuple[Any, ...]) -> str:
    return ", ".join(map(str, ids[:_MOST_WRITTEN])) + (" and more" if len(ids) > _MOST_WRITTEN else "")
