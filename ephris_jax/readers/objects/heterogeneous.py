"""Graphs with a table for each type of node and edge: PyG's `HeteroData`, or dicts of frames or arrays."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Edges, Features
from ephris_jax.readers.columns.stacking import owned_by, stack_features, with_empty_rows
from ephris_jax.readers.objects import blocks
from ephris_jax.readers.objects.arrays import as_frame
from ephris_jax.readers.objects.choices import ColumnChoices
from ephris_jax.readers.objects.containers import Contents, pytorch_geometric_edges, unpack, unpack_node_store
from ephris_jax.readers.objects.edge_forms import Listing, list_relation
from ephris_jax.readers.objects.edges import container_columns
from ephris_jax.readers.objects.features import edge_features, node_features
from ephris_jax.readers.objects.log_nodes import with_nodes_of
from ephris_jax.readers.objects.nodes import NodeNames
from ephris_jax.readers.objects.options import ObjectOptions
from ephris_jax.text import first_few, quoted

Relation = tuple[str, str, str]  # source type, name, target type


class TypedGraph(NamedTuple):
    contents: Contents  # of the labelled type, with the types of all the nodes
    edges: Edges
    other_types: tuple[Features, ...]  # in the order of their rows


def is_heterogeneous(x: Any, edges: Any) -> bool:
    keyed_by_relation = isinstance(edges, Mapping) and any(isinstance(key, tuple) for key in edges)
    return keyed_by_relation or hasattr(type(x), "edge_types")


def read_types(x: Any, edges: Any, options: ObjectOptions, choices: ColumnChoices) -> TypedGraph:
    """The labelled type has the first rows."""
    for name in ("node_types", "edge_types", "edge_features", "other_kind"):
        if getattr(options, name) is not None:
            raise EphrisError(f"a graph with a table for each type takes no {name}; its tables say that")
    relations = _relations(x, edges)
    tables = _node_tables(x, relations, options)
    labelled = _labelled_type(tables, options.node_type)
    tables = {labelled: tables[labelled]} | tables

    listings = {}
    for relation, (listed, columns) in relations.items():
        ends = [(kind, tables[kind].nodes) for kind in relation[::2]]
        listing = list_relation(listed, ends, options, f"the edges {relation}")
        listings[relation] = dataclasses.replace(listing, columns=listing.columns | container_columns(columns))
    nodes = {kind: _all_nodes(kind, table.nodes, listings, options) for kind, table in tables.items()}

    other_types = []
    for kind, table in list(tables.items())[1:]:
        features = node_features(table.columns, table.nodes.count, choices.claim(table.columns, kind))
        other_types.append(with_empty_rows(owned_by(kind, features), nodes[kind].count - table.nodes.count))
    contents = dataclasses.replace(
        tables[labelled],
        nodes=nodes[labelled],
        node_types=np.repeat(np.arange(len(nodes)), [own.count for own in nodes.values()]),
        node_type_names=tuple(nodes),
        end_names=tuple(name for listing in listings.values() for name in listing.end_names or ()),
    )
    return TypedGraph(contents, _joined_edges(listings, nodes, options, choices), tuple(other_types))


def _relations(x: Any, edges: Any) -> dict[Relation, tuple[Any, Any]]:
    """The edges of each relation, and the columns that are held apart from them."""
    if edges is None:
        return {relation: pytorch_geometric_edges(x[relation]) for relation in x.edge_types}
    if not isinstance(edges, Mapping) or not all(isinstance(key, tuple) and len(key) == 3 for key in edges):
        raise EphrisError("the edges of several types must be a dict keyed by (source type, relation, target type)")
    return {(str(source), str(name), str(target)): (own, None) for (source, name, target), own in edges.items()}


def _node_tables(x: Any, relations: Mapping[Relation, Any], options: ObjectOptions) -> dict[str, Contents]:
    """A type that only the edges name has an empty table."""
    if hasattr(type(x), "edge_types"):
        tables = {str(kind): unpack_node_store(x[kind]) for kind in x.node_types}
    elif x is None or isinstance(x, Mapping):
        ids = _id_columns(x or {}, options.id)
        tables = {str(kind): unpack(own, None, ObjectOptions(id=ids.get(kind))) for kind, own in (x or {}).items()}
    else:
        raise EphrisError("with edges keyed by type, x must be a dict that holds a frame or an array for each type")
    linked = dict.fromkeys(kind for relation in relations for kind in relation[::2])
    missing, unlinked = [kind for kind in linked if kind not in tables], [kind for kind in tables if kind not in linked]
    if missing and unlinked:
        raise EphrisError(
            f"the edges name the type {quoted(missing[0])}, which x lacks, and not {first_few(unlinked)}; "
            "spell them alike"
        )
    return tables | {kind: Contents({}, NodeNames(0)) for kind in missing}


def _id_columns(x: Mapping[Any, Any], choice: Any) -> Mapping[Any, Any]:
    """`choice` is a dict by type, or one name for all the frames that have it."""
    if isinstance(choice, Mapping):
        if unknown := [kind for kind in choice if kind not in x]:
            raise EphrisError(f"id names no type of x: {first_few(unknown)}; x has {first_few(x)}")
        return choice
    if choice is None or choice is False:
        return dict.fromkeys(x, choice)
    frames = {kind: as_frame(own, "x") for kind, own in x.items()}
    having = [kind for kind, frame in frames.items() if frame is not None and choice in frame.columns]
    if not having:
        raise EphrisError(f"id names no column of any frame of x: {quoted(choice)}")
    return dict.fromkeys(having, choice)


def _labelled_type(tables: Mapping[str, Contents], chosen: Any) -> str:
    if chosen is not None:
        if str(chosen) not in tables:
            raise EphrisError(f"node_type names no type of x: {quoted(chosen)}; the types are {first_few(tables, 12)}")
        return str(chosen)
    candidates = [kind for kind, table in tables.items() if table.labels is not None] or list(tables)
    if len(candidates) != 1:
        raise EphrisError(f"pass node_type= to say which type of node is to be predicted: {first_few(candidates, 12)}")
    return candidates[0]


def _all_nodes(kind: str, nodes: NodeNames, listings: Mapping[Relation, Listing], options: ObjectOptions) -> NodeNames:
    sides = [(listing, side) for relation, listing in listings.items() for side in (0, 1) if relation[2 * side] == kind]
    if sides:
        ends = [listing.ends[side] for listing, side in sides]
        common = ends[0].dtype if len({own.dtype for own in ends}) == 1 else object
        in_frames = any(listing.end_names for listing, _ in sides)
        nodes = with_nodes_of(np.concatenate(ends, dtype=common), nodes, in_frames, options.id is False, f"x[{kind!r}]")
    return nodes


def _joined_edges(
    listings: Mapping[Relation, Listing], nodes: Mapping[str, NodeNames], options: ObjectOptions, choices: ColumnChoices
) -> Edges:
    counts = [own.count for own in nodes.values()]
    first_rows = dict(zip(nodes, np.cumsum([0, *counts]).tolist(), strict=False))
    names = [name for _, name, _ in listings]
    if len(set(names)) < len(names):
        names = [" ".join(relation) for relation in listings]
    ends, columns = [np.zeros((2, 0), np.int32)], []
    for name, (relation, listing) in zip(names, listings.items(), strict=True):
        rows = [
            first_rows[kind] + (own if listing.are_rows else nodes[kind].rows(own, f"the {kind} ends of {relation}"))
            for kind, own in zip(relation[::2], listing.ends, strict=True)
        ]
        ends.append(np.stack(rows).astype(np.int32))
        count = listing.ends.shape[1]
        read = edge_features(listing.columns, count, choices.claim(listing.columns, name))
        if read is not None and not listing.end_names:  # `edge_attr` means something else in each relation
            read = owned_by(name, read)
        columns.append(read or blocks.no_columns(count))
    return Edges(
        np.hstack(ends),
        options.directed,
        types=np.repeat(np.arange(len(names)), [own.num_rows for own in columns]) if names else None,
        features=stack_features(columns, names, merge=True) if any(own.roles for own in columns) else None,
        type_names=tuple(names),
    )
