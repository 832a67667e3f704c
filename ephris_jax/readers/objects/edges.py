"""Matches the edges and hyperedges of a graph held in Python to its nodes."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Edges
from ephris_jax.readers.edge_ends import names_two_kinds, refuse_overlapping_kinds
from ephris_jax.readers.objects.arrays import (
    Columns,
    as_frame,
    as_series,
    frame_columns,
    mapping_columns,
    objects,
    to_array,
    to_vector,
)
from ephris_jax.readers.objects.choices import ColumnChoices
from ephris_jax.readers.objects.containers import Contents
from ephris_jax.readers.objects.edge_forms import Listing, list_edges
from ephris_jax.readers.objects.features import edge_features
from ephris_jax.readers.objects.log_nodes import refuse_gaps, with_nodes_of
from ephris_jax.readers.objects.nodes import NodeNames
from ephris_jax.readers.objects.options import ObjectOptions
from ephris_jax.readers.type_codes import encode_types
from ephris_jax.text import first_few, quoted


def read_edges(contents: Contents, options: ObjectOptions, choices: ColumnChoices) -> tuple[Edges, Contents]:
    """The edges, and the nodes as they settle them: how many there are without features, and how they are named."""
    if options.directed and contents.directed is False:
        raise EphrisError("directed=True needs a DiGraph; the edges of an undirected NetworkX graph have no direction")
    nodes = contents.nodes if contents.nodes.count else _nodes_of_matrix(contents.edges)
    listing = list_edges(contents.edges, nodes, options)
    if listing.other_side is None and not options.same_kind:
        listing = dataclasses.replace(listing, other_side=_side_of_other_kind(listing, nodes))
    if not listing.are_rows:
        own_ends = listing.ends if listing.other_side is None else listing.ends[1 - listing.other_side]
        nodes = with_nodes_of(own_ends, nodes, listing.end_names is not None, options.id is False)
    ends = _end_rows(listing, nodes)
    if listing.end_names and listing.other_side is None and not options.same_kind:
        refuse_overlapping_kinds(listing.end_names, ends, "same_kind=True", "other_kind")
    count = ends.shape[1]
    columns = listing.columns | container_columns(contents.edge_columns) | _given_columns(listing, options)
    given_types = options.edge_types
    if isinstance(given_types, str):
        if given_types not in columns:
            raise EphrisError(f"edge_types names none of the edges' columns ({first_few(columns)}): {given_types!r}")
        given_types = columns.pop(given_types)
    elif given_types is None and getattr(contents.edge_types, "shape", None) == (count,):
        given_types = contents.edge_types
    types, type_names = (
        (None, ()) if given_types is None else encode_types(to_vector(given_types, "edge_types"), count, "edge_types")
    )
    edges = Edges(
        ends,
        directed=bool(options.directed or contents.directed),
        types=types,
        type_names=type_names,
        features=edge_features(columns, count, choices.claim(columns)),
        notes=("read from {} to {}".format(*map(quoted, listing.end_names)),) if listing.end_names else (),
    )
    if ends.size and not listing.are_rows:  # they are row numbers, so the context's are too
        nodes = dataclasses.replace(nodes, id_columns={})
    return edges, dataclasses.replace(contents, nodes=nodes, end_names=listing.end_names or ())


def read_incidence(hyperedges: Any, nodes: NodeNames) -> tuple[np.ndarray, NodeNames]:
    """[M, 2] pairs, from lists of members, a sparse [N, H] matrix, or an array of (node, hyperedge) pairs.

    Where nothing else has named any nodes, they are the members.
    """
    if not hasattr(hyperedges, "shape"):
        listed = hyperedges.values() if isinstance(hyperedges, Mapping) else to_vector(hyperedges, "hyperedges")
        groups = [to_vector(group, "each hyperedge").tolist() for group in listed]
        members = objects([node for group in groups for node in group])
        numbers = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    else:
        frame = as_frame(hyperedges, "hyperedges")
        array = to_array(hyperedges) if frame is None else frame.to_numpy()
        if sp.issparse(array) and nodes.count in (0, array.shape[0]):
            return np.column_stack(array.nonzero()), nodes if nodes.count else NodeNames(array.shape[0])
        if sp.issparse(array) or array.ndim != 2 or 2 not in array.shape:
            raise EphrisError(f"hyperedges must be a sparse [N, H] matrix or [M, 2] pairs, not {list(array.shape)}")
        members, names = array.T if array.shape[1] == 2 else array
        numbers = np.unique(names, return_inverse=True)[1]
    nodes = with_nodes_of(members, nodes, in_frame=False, by_row=False)
    return np.column_stack([nodes.rows(members, "hyperedge members"), numbers]), nodes


def _end_rows(listing: Listing, nodes: NodeNames) -> np.ndarray:
    if listing.are_rows:
        return listing.ends.astype(np.int32)
    if listing.other_side is None:
        return nodes.rows(listing.ends, "edge ends")
    others = listing.ends[listing.other_side]
    ends = np.empty(listing.ends.shape, np.int32)
    ends[1 - listing.other_side] = nodes.rows(listing.ends[1 - listing.other_side], "edge ends")
    ids, places = np.unique(others.astype(str), return_inverse=True)
    refuse_gaps(ids.tolist(), "remove those rows, or give that kind a table of its own")
    ends[listing.other_side] = nodes.count + places
    return ends


def _nodes_of_matrix(edges: Any) -> NodeNames:
    """No nodes, unless the edges are an adjacency matrix."""
    if (frame := as_frame(edges, "the edges")) is not None:
        # A short log may be square too, but its columns are not numbered.
        numbered = all(str(name).removeprefix("column_").isdecimal() for name in frame.columns)
        shape: tuple[int, ...] = frame.shape if numbered else ()
    else:
        is_nested = isinstance(edges, list) and set(map(type, edges)) == {list}
        shape = to_array(edges).shape if is_nested else getattr(edges, "shape", ())
    return NodeNames(shape[0] if sp.issparse(edges) or (len(shape) == 2 and shape[0] == shape[1] > 2) else 0)


def _side_of_other_kind(listing: Listing, nodes: NodeNames) -> int | None:
    """As `item` is beside `user`, where x lists some of the users and none of the items."""
    if nodes.keys is None or not listing.end_names or not names_two_kinds(*listing.end_names):
        return None
    in_table = (nodes.find(listing.ends) >= 0).any(axis=1)
    if in_table.sum() != 1 or not set(listing.ends[0].tolist()).isdisjoint(listing.ends[1].tolist()):
        return None
    return int(in_table.argmin())


def _given_columns(listing: Listing, options: ObjectOptions) -> Columns:
    if listing.are_rows and (options.edge_features is not None or options.edge_types is not None):
        raise EphrisError("an adjacency matrix has no order for edge_features or edge_types to follow; pass pairs")
    columns, count = container_columns(options.edge_features, "edge_features"), listing.ends.shape[1]
    if columns and (rows := len(next(iter(columns.values())))) != count:
        raise EphrisError(f"edge_features has {rows:,} rows, but there are {count:,} edges")
    return columns


def container_columns(held: Any, name: str = "edges") -> Columns:
    """From a frame, a dict of columns, or an array, whose columns are called after `name`."""
    if held is None:
        return {}
    if (series := as_series(held)) is not None:
        return {str(series.name or name): series}
    if (frame := as_frame(held, name)) is not None:
        columns = frame_columns(frame, name)
        return {f"{name}[{own}]" if own.isdecimal() else own: values for own, values in columns.items()}
    if isinstance(held, list | tuple) and held and isinstance(held[0], list | tuple | np.ndarray):
        held = np.array(held, object) if any(isinstance(cell, str) for cell in held[0]) else to_array(held)
    return mapping_columns(held if isinstance(held, Mapping) else {name: held}, "the edges")
