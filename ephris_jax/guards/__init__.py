"""Checks that compare a graph with its labels. They run once, on the `Graph`, whichever way it came in."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ephris_jax.graph import Amounts, Features, Graph, Labels, Target
from ephris_jax.guards import echoes, edge_columns, leaks, review
from ephris_jax.guards.classes import check_target
from ephris_jax.guards.sample import sample_rows
from ephris_jax.text import first_few, quoted

__all__ = ["Inspection", "check_target", "inspect_columns"]

_FEWEST_TELLING_QUERIES = 30
_BANDS = 6  # the classes that stand in for a numeric target


class Inspection(NamedTuple):
    """Features are numbered across both blocks, the table's first."""

    left_out: dict[int, str]  # each feature that would mislead the model, with the reason
    warnings: list[str]
    # Those left out that may yet set the rows to predict apart, as a new year does. The trust check compares them.
    telling: frozenset[int] = frozenset()
    doubted: frozenset[int] = frozenset()  # kept or not, the data could not settle whether they mislead
    edges_left_out: Mapping[int, str] = MappingProxyType({})  # as `left_out`, among the edges' features

    def apply(self, graph: Graph) -> Graph:
        """The graph without those features, and with their reasons among its roles."""
        if self.left_out:
            graph = graph.with_features(_without(graph.features, self.left_out))
        if self.edges_left_out and graph.edges.features is not None:
            edges = dataclasses.replace(graph.edges, features=_without(graph.edges.features, self.edges_left_out))
            graph = dataclasses.replace(graph, edges=edges)
        return graph


def _without(features: Features, left_out: Mapping[int, str]) -> Features:
    kept = ~np.isin(np.arange(features.width), list(left_out))
    rest = features.select(*np.split(kept, [features.table.shape[1]]))
    still_used = set(rest.names.tolist())
    names = features.names[list(left_out)].tolist()
    roles = {
        name: f"left out ({reason})"
        for name, reason in zip(names, left_out.values(), strict=True)
        if name in features.roles and name not in still_used
    }
    return dataclasses.replace(rest, roles={**features.roles, **roles})


def inspect_columns(graph: Graph, target: Target, among_labelled: bool = False) -> Inspection:
    """With `among_labelled`, it is hidden labels that will be predicted. What a few other rows lack is then no sign."""
    labels = target.bands(_BANDS) if isinstance(target, Amounts) else target
    heeds_queries = not among_labelled or len(graph.query_rows(target)) >= _FEWEST_TELLING_QUERIES
    inspection = _inspect_node_columns(graph, target, labels, heeds_queries)
    if graph.edges.features is None or not (found := edge_columns.misleading(graph, target, labels, heeds_queries)):
        return inspection
    by_reason = {why: [place for place, own in found.items() if own == why] for why in set(found.values())}
    warnings = [
        f"left out ({why}): edge {_describe(graph.edges.features, by_reason[why])}." for why in sorted(by_reason)
    ]
    return inspection._replace(warnings=inspection.warnings + warnings, edges_left_out=found)


def _inspect_node_columns(graph: Graph, target: Target, labels: Labels, heeds_queries: bool) -> Inspection:
    features, sample = graph.features, sample_rows(graph, labels)
    left_out = dict.fromkeys(echoes.made_from_neighbours(graph, labels, sample), "made from the neighbours' labels")
    left_out |= dict.fromkeys(leaks.earlier_predictions(features, target), "an earlier prediction of the label")
    reviewed = review.set_while_labelling(graph, labels, sample) if heeds_queries else review.NOTHING
    # A plain matrix has no named column that could have been passed as the label too.
    copies, possible_copies = leaks.copies_of_target(features, target) if features.roles else ([], [])
    explained = {*left_out, *copies, *reviewed.unset}
    left_out = reviewed.left_out | left_out
    left_out |= dict.fromkeys(copies, "a copy of the label")
    warnings = [
        f"{_describe(features, [each])} gives the label away: it is a copy, and is left out." for each in copies
    ]
    for reason in dict.fromkeys(left_out.values()):
        if places := [place for place, own in left_out.items() if own == reason and place not in copies]:
            warnings.append(f"left out ({reason}): {_describe(features, places)}.")

    giveaways = sorted({*possible_copies, *leaks.giveaways(features, labels, sample)} - left_out.keys())
    names: list[Any] = features.names[giveaways].tolist()
    for name in dict.fromkeys(names):
        own = [place for place, other in zip(giveaways, names, strict=True) if other == name]
        warnings.append(
            f"column {quoted(name)} gives the label away{_through_words(features, own)}. "
            "If it is only known once the label is, leave it out with --ignore (in Python, ignore=)."
        )
    return Inspection(left_out, warnings, frozenset(left_out.keys() - explained), reviewed.doubted - explained)


def _describe(features: Features, places: list[int]) -> str:
    names = dict.fromkeys(features.names[places].tolist())
    return f"column{'s' if len(names) > 1 else ''} {first_few(names)}{_through_words(features, places)}"


def _through_words(features: Features, places: list[int]) -> str:
    first = features.table.shape[1]
    words = [word for place in places if place >= first and (word := str(features.words[place - first]))]
    return f" (through {first_few(words)})" if words else ""
