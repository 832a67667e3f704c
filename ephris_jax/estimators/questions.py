"""From the arguments of a predicting method to a `Problem`, for the classifier and the regressor alike."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ephris_jax.errors import EphrisError
from ephris_jax.estimators.base import Estimator, PreparedGraph
from ephris_jax.estimators.problem import Encodings, Problem
from ephris_jax.explanation import explain
from ephris_jax.graph import Graph, Target
from ephris_jax.readers.objects import ObjectOptions, ObjectReader, open_objects
from ephris_jax.readers.objects.notices import warn
from ephris_jax.text import first_few

_GRAPH_PARAMETERS = """
x: [N, F] features (dense, sparse or a data frame), None, or a whole NetworkX, PyG, jraph or prepared graph.
edge_index: [2, E] or [E, 2] pairs, an adjacency matrix, a data frame, or None.
columns, ignore: use only these columns; leave these out. Columns go by name, by number or by boolean mask.
categorical, text: read these columns as unordered codes; as free text.
decimal: "point" or "comma", for numbers that can be read both ways.
date_order: "dmy" or "mdy", for dates that can be read both ways.
id: the column of x that the edges and labels name nodes by.
source, target: the columns of an edge frame that hold its ends.
same_kind: equal ids in those two columns are one node, whatever the columns are called.
other_kind: the one of them whose ids are not those of x, such as items beside users.
edge_features: the edges' columns: an [E] or [E, K] array, a data frame or a dict of columns.
edge_types, node_types: [E] and [N] codes or names, or the name of the column that holds them.
node_type: the type to predict, where x is a HeteroData or a dict with a table for each type.
directed: keep what a node sends apart from what it receives.
hyperedges: lists of members, a sparse [N, H] matrix, or (node, hyperedge) pairs.
expansion: "clique" or "incidence": how hyperedges become edges."""
_LABEL_PARAMETERS = """
context_indices: the labelled nodes, or a boolean mask.
context_labels: their labels, of any type; or a dict from node to label; or the name of a column of x. A list of
    several columns gives a dict with an answer for each, and none is a feature of another.
class_shares: the classes' true rates, where the labels were not sampled at them.
exact_labels: take every distinct label as a class, even where they look like amounts or names."""


class Question(NamedTuple):
    problem: Problem
    answer_keys: list[Any] | None  # the nodes, where answers are dicts

    def by_node(self, rows: Any) -> Any:
        if self.answer_keys is None:
            return rows
        return dict(zip(self.answer_keys, rows.tolist() if rows.ndim == 1 else rows, strict=True))


def takes_a_labelled_graph(answer: Callable[[Any, Question], Any]) -> Callable[..., Any]:
    """Gives a method the parameters that all the predicting methods share, so that they are written once."""

    def method(
        self: "GraphEstimator",
        x: Any,
        edge_index: Any = None,
        *,
        context_indices: Any = None,
        context_labels: Any = None,
        class_shares: Mapping[Any, float] | None = None,
        exact_labels: bool = False,
        columns: Any = None,
        ignore: Any = None,
        categorical: Any = None,
        text: Any = None,
        decimal: str | None = None,
        date_order: str | None = None,
        id: Any = None,
        source: Any = None,
        target: Any = None,
        same_kind: bool | None = None,
        other_kind: Any = None,
        edge_features: Any = None,
        edge_types: Any = None,
        node_types: Any = None,
        node_type: Any = None,
        directed: bool = False,
        hyperedges: Any = None,
        expansion: str = "clique",
    ) -> Any:
        arguments = locals()
        options = _given_options({field.name: arguments[field.name] for field in dataclasses.fields(ObjectOptions)})
        asked = self._ask(x, edge_index, options, context_indices, context_labels, class_shares, exact_labels)
        if isinstance(asked, Question):
            return answer(self, asked)
        return {column: answer(self, question) for column, question in asked.items()}

    method.__name__, method.__qualname__ = answer.__name__, answer.__qualname__
    method.__doc__ = f"{inspect.getdoc(answer)}\n{_GRAPH_PARAMETERS}{_LABEL_PARAMETERS}"
    return method


class GraphEstimator(Estimator):
    def prepare_graph(self, x: Any, edge_index: Any = None, **options: Any) -> PreparedGraph:
        """Does the work that needs no labels once, for many label sets. It takes `predict`'s keywords for a graph."""
        reader = open_objects(x, edge_index, _given_options(options))
        encodings = self._encodings(reader.graph())
        encodings.get()
        return PreparedGraph(reader, encodings)

    @takes_a_labelled_graph
    def suspects(self, question: Question) -> Any:
        """The labelled nodes, the most doubtful first, as a dict of columns that `pandas.DataFrame` takes.

        They are `id`, `label`, `prediction` (made without that label) and `doubt`, from 0 to 1.
        """
        from ephris_jax.estimators.suspects import find_suspects

        return find_suspects(question.problem).columns(question.problem)

    @takes_a_labelled_graph
    def explain(self, question: Question) -> Any:
        """An `Explanation`: up to three reasons for each prediction, and the importance of the columns and edges."""
        found = explain(question.problem, question.problem.answer())
        return dataclasses.replace(
            found, reasons=question.by_node(found.reasons), details=question.by_node(found.details)
        )

    def _read_target(self, reader: ObjectReader, context_indices: Any, context_labels: Any) -> Target:
        raise NotImplementedError

    def _ask(
        self,
        x: Any,
        edge_index: Any,
        options: ObjectOptions,
        context_indices: Any,
        context_labels: Any,
        class_shares: Any,
        exact_labels: bool,
    ) -> Question | dict[str, Question]:
        reader = x.reader if isinstance(x, PreparedGraph) else open_objects(x, edge_index, options)
        listed = reader.label_columns(context_indices, context_labels)
        targets = [self._read_target(reader, context_indices, each) for each in listed or [context_labels]]
        label_columns = [target.column for target in targets]
        if isinstance(x, PreparedGraph):
            self._check_prepared(x, edge_index, options, label_columns)
        if len(listed) > 1 and class_shares is not None:
            raise EphrisError("class_shares is for one target at a time")
        encodings = x.encodings if isinstance(x, PreparedGraph) else self._encodings(reader.graph(*label_columns))
        problems = [Problem.pose(encodings, target, class_shares, exact_labels) for target in targets]
        for warning in dict.fromkeys(warning for problem in problems for warning in problem.inspection.warnings):
            warn(warning)
        questions = [Question(problem, reader.answer_keys) for problem in problems]
        return dict(zip(listed, questions, strict=True)) if listed else questions[0]

    def _encodings(self, graph: Graph) -> Encodings:
        if unused := self._predictor.unused_inputs(graph):
            warn(f"the paper's network does not read {unused}")
        return Encodings(graph, self._predictor)

    def _check_prepared(
        self, graph: PreparedGraph, edge_index: Any, options: ObjectOptions, label_columns: list[str]
    ) -> None:
        if edge_index is not None or _any_given(options) or graph.encodings.predictor is not self._predictor:
            raise EphrisError("a prepared graph takes no more edges or options, and only its own estimator takes it")
        if leaks := graph.reader.holders_of(label_columns, graph.encodings.graph):
            raise EphrisError(f"the labels are among the features; pass ignore=[{first_few(leaks)}] to prepare_graph")


def _given_options(options: dict[str, Any]) -> ObjectOptions:
    return ObjectOptions(**{name: value for name, value in options.items() if value is not None})


def _any_given(options: ObjectOptions) -> bool:
    values = ((getattr(options, field.name), field.default) for field in dataclasses.fields(options))
    return any(type(value) is not type(default) or value != default for value, default in values)
