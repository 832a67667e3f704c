"""Which two columns of an edge table or frame name the nodes. Where that is in doubt, the user is asked."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.text import fold, name_words, quoted

SAMPLE_ROWS = 1000
NEARLY_ALL = 0.9

_ID_WORDS = {"id", "ids", "node", "vertex", "key", "idx", "index"}
_SOURCE_WORDS = {"source", "src", "sender", "from", "origin", "start"}
_TARGET_WORDS = {"target", "tgt", "dst", "dest", "destination", "receiver", "to", "end"}
_LOOSE_WORDS = {"from", "origin", "to"}  # as in `valid_from`
_PERIOD_WORDS = {"start", "end"}  # as often the bounds of a time span as the ends of an edge
_ATTRIBUTE_WORDS = {
    *("unnamed", "edge", "weight", "weights", "count", "amount", "value", "type", "relation", "label"),
    *("rating", "score", "sign", "cost", "length", "distance", "duration", "quantity"),
    *("time", "timestamp", "date", "year", "month", "week", "day", "hour", "step"),
}
# Things that are numbered apart, so that user 7 is not item 7. Words on one line may be the same thing.
_KINDS = (
    "user uid customer client member person reviewer viewer listener reader shopper visitor player student patient",
    "item iid product sku article asin good",
    *("movie film title", "book isbn", "song track", "artist", "author", "paper", "actor", "game app", "video"),
    *("merchant business store shop restaurant venue", "course", "doctor", "drug", "disease", "gene protein"),
    *("order basket", "session", "device", "card", "post", "tag", "group", "event", "job", "ad campaign"),
)
# In `employee_id,manager_id`, the second word is a role that one of the first plays.
_ROLE_WORDS = {
    *("friend", "follower", "followee", "followed", "following", "neighbour", "neighbor", "contact", "peer", "partner"),
    *("parent", "child", "manager", "boss", "supervisor", "mentor", "referrer", "referred", "recipient", "spouse"),
    *(
        "citing",
        "cited",
        "payer",
        "payee",
        "buyer",
        "seller",
        "caller",
        "callee",
        "rater",
        "ratee",
        "lender",
        "borrower",
    ),
    *("head", "tail", "left", "right", "first", "second", "other", "related", "similar", "linked", "next", "previous"),
    *("subject", "object", "winner", "loser", "home", "away", "in", "out", "counterparty", "beneficiary"),
}
_LEAST_ID_SHARE = 0.1  # the node table may lack many of the ids
_FEW_VALUES = 10  # as ratings and relations have


@dataclasses.dataclass(frozen=True)
class ColumnSample:
    """What about `SAMPLE_ROWS` evenly spaced cells of a column show."""

    name: str  # "" without a header
    id_share: float  # of the filled cells that are the id of a node
    distinct: int
    has_fractions: bool


def choose_ends(columns: Sequence[ColumnSample], has_header: bool = True) -> tuple[int, int] | None:
    """The places of the source and the target, or None if more than one pair could be meant."""
    names = [column.name for column in columns]
    if len(columns) == 2:
        return ends_by_name(names) or (0, 1)
    plausible = [place for place, name in enumerate(names) if not (has_header and _names_an_attribute(name))]
    with_ids = [place for place, column in enumerate(columns) if column.id_share >= _LEAST_ID_SHARE]
    candidates = [place for place in with_ids if place in plausible]

    named = ends_by_name([name if place in with_ids else "" for place, name in enumerate(names)])
    if named:
        others = [place for place in plausible if place not in named and not columns[place].has_fractions]
        return named if _names_settle(names, named, others, with_ids) else None
    if (named := ends_by_name(names)) and (len(candidates) < 2 or set(named) & set(with_ids)):
        return named  # their unknown ids are reported next

    if not has_header:  # after two columns of ids, one that never changes is a weight
        candidates = candidates[:2] + [place for place in candidates[2:] if columns[place].distinct > 1]
    if len(candidates) < 2 and len(plausible) == 2:
        return plausible[0], plausible[1]
    if len(candidates) != 2:
        return _two_kinds_first(columns, plausible, with_ids)
    first, second = candidates
    # `id` may number the edges, as in `id,u,v`, or be an end, as in `id,friend,stars`.
    if any(names[place].lower() in ("id", "index") for place in with_ids) and not _are_a_pair(
        names[first], names[second]
    ):
        return None
    # In `user,item,stars`, the stars may pass for ids where the items are not in the node table.
    skipped = [columns[place] for place in plausible if place < second and place != first]
    fewest = min(columns[first].distinct, columns[second].distinct)
    is_weak = fewest <= _FEW_VALUES or min(columns[first].id_share, columns[second].id_share) < NEARLY_ALL
    if is_weak and any(other.distinct > _FEW_VALUES and not other.has_fractions for other in skipped):
        return None
    return first, second


def ends_by_name(names: Sequence[str]) -> tuple[int, int] | None:
    """Such as `source` and `target`, or `from_account` and `toAccount`."""
    words = [set(name_words(name)) for name in names]
    for passed_over in (_LOOSE_WORDS | _PERIOD_WORDS, _PERIOD_WORDS, set()):  # plainest names first
        sources, targets = (
            [place for place, own in enumerate(words) if own & (side - passed_over)]
            for side in (_SOURCE_WORDS, _TARGET_WORDS)
        )
        if len(sources) == len(targets) == 1 and sources != targets:
            return sources[0], targets[0]
    return None


def refuse_overlapping_kinds(
    names: Sequence[str], ends: np.ndarray, same_kind: str, other_kind: str, are_two_kinds: bool = False
) -> None:
    """Asks where two columns of different things share ids. The options are as the user types them."""
    if (are_two_kinds or names_two_kinds(*names)) and np.isin(ends[0], ends[1], kind="table").any():
        source, target = map(quoted, names)
        raise EphrisError(
            f"columns {source} and {target} share ids but may number different things; pass {same_kind} if equal "
            f"ids are one node, or name the one that the node table does not list, as in {other_kind}={target}"
        )


def names_two_kinds(source: str, target: str) -> bool:
    """As `user` and `item` do, or `plant_id` and `insect_id`."""
    first, second = (set(name_words(name)) for name in (source, target))
    if (first & second) - _ID_WORDS or (first | second) & (_ROLE_WORDS | _SOURCE_WORDS | _TARGET_WORDS):
        return False
    kinds = [
        {
            kind
            for kind in _KINDS
            for word in words
            if {word, word.removesuffix("id"), word.removesuffix("s")} & set(kind.split())
        }
        for words in (first, second)
    ]
    if all(kinds):
        return kinds[0].isdisjoint(kinds[1])
    return all("id" in words and any(len(word) > 2 for word in words - _ID_WORDS) for words in (first, second))


def names_type(column: str, type_name: str) -> bool:
    """As `user_id` and `from_user` name `users`, and the id column `userId`."""
    own, wanted = (_nouns(name) - _ID_WORDS - {"table", "data"} for name in (column, type_name))
    return (
        bool(wanted)
        and {word for word in own - _SOURCE_WORDS - _TARGET_WORDS if len(word) > 1 or word in wanted} == wanted
    )


def names_label(column: str, label: str, owners: Sequence[str]) -> bool:
    """Whether an edge column is called `label`, or `src_label` and the like. `owners` name its ends and their types."""
    own, wanted = set(name_words(column)), set(name_words(label))
    if not wanted or not wanted < own:
        return fold(column) == fold(label) or fold(column).rstrip("_.12") == fold(label)
    of_ends = _SOURCE_WORDS | _TARGET_WORDS | _ROLE_WORDS | _nouns(" ".join(owners)) | {"node", "is"}
    return all(len(word) == 1 or word in of_ends or _nouns(word) <= of_ends for word in own - wanted)


def _nouns(name: str) -> set[str]:
    """The words of a name, spelled alike in the singular and the plural."""
    return {
        word if word in _ID_WORDS | _SOURCE_WORDS else re.sub("(ies|ie|y|es|e|s)$", "", word) or word
        for word in name_words(name)
    }


def _two_kinds_first(
    columns: Sequence[ColumnSample], plausible: list[int], with_ids: list[int]
) -> tuple[int, int] | None:
    """As in `user_id,item_id,stars`, where no later column is varied enough to name nodes."""
    if len(plausible) < 2:
        return None
    first, second, *others = plausible
    has_rival = any(columns[place].distinct > _FEW_VALUES and not columns[place].has_fractions for place in others)
    are_ends = names_two_kinds(columns[first].name, columns[second].name) and {first, second} & set(with_ids)
    return (first, second) if are_ends and not has_rival else None


def _names_settle(names: list[str], named: tuple[int, int], others: list[int], with_ids: list[int]) -> bool:
    """`source` means an end whatever else is there; `valid_from` and `start` may not."""
    words = {word for place in named for word in name_words(names[place])}
    if words - _ID_WORDS <= (_SOURCE_WORDS | _TARGET_WORDS) - _LOOSE_WORDS - _PERIOD_WORDS:
        return True
    rivals = [place for place in others if place in with_ids]
    may_be_period = bool(words & _PERIOD_WORDS) and not words & _ID_WORDS
    comes_first = max(named) < min(others, default=len(names))
    if comes_first and not may_be_period:
        return True
    if any(_are_a_pair(names[one], names[other]) for one, other in itertools.pairwise(others)):
        return False
    if may_be_period and not comes_first:
        return not rivals
    return len(rivals) < 2 or bool(words & _ID_WORDS)


def _are_a_pair(one: str, other: str) -> bool:
    """Such as `u` and `v`, `node1` and `node2`, or `user_a` and `user_b`."""
    return [word for word in name_words(one) if len(word) > 1] == [word for word in name_words(other) if len(word) > 1]


def _names_an_attribute(name: str) -> bool:
    words = name_words(name)
    return name.lower() in ("", "id", "index", "w") or bool(_ATTRIBUTE_WORDS.intersection(words))
