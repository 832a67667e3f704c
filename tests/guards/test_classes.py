"""Labels that are not classes."""

import numpy as np
import pytest

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Labels
from ephris_jax.guards import check_target
from ephris_jax.limits import MAX_CLASSES


def labels_from(values):
    classes, codes = np.unique(values, return_inverse=True)
    return Labels(np.arange(len(codes)), codes, classes)


@pytest.mark.parametrize(
    ("values", "nodes", "kind"),
    [
        (np.arange(22).repeat(50) / 2, 2000, "an amount"),
        (np.arange(12) * 1.37, 2000, "an amount"),
        (np.arange(101).repeat(50) * 5, 9000, "an amount"),
        (np.arange(12) * 37, 24, "an amount or an id"),
        ([f"person {row}" for row in range(24)], 24, "a name"),
        ([f"person {row}" for row in range(101)], 100_000, "a name"),
    ],
)
def test_amounts_and_names_are_refused_unless_the_user_insists(values, nodes, kind):
    with pytest.raises(EphrisError, match=f"looks like {kind}.*exact_labels"):
        check_target(labels_from(values), nodes)
    check_target(labels_from(values), nodes, exact=True)


@pytest.mark.parametrize(
    ("values", "nodes", "classes"),
    [
        (np.arange(21).repeat(50) / 2, 2000, 21),
        (np.arange(100).repeat(50) * 5, 9000, 100),
        (np.arange(300), 10_000, 300),
        ([f"topic {row}" for row in range(100)], 1000, 100),
        ([f"topic {row % 500}" for row in range(5000)], 9000, 500),
        (list("abcdefghij"), 10, 10),
    ],
)
def test_many_classes_and_one_label_for_each_are_accepted(values, nodes, classes):
    labels = labels_from(values)
    assert check_target(labels, nodes) is None and len(labels.classes) == classes


def test_the_limit_on_classes_holds_even_when_the_user_insists():
    check_target(labels_from(np.arange(MAX_CLASSES)), 10**6, exact=True)
    with pytest.raises(EphrisError, match="the limit is 1,000 classes"):
        check_target(labels_from(np.arange(MAX_CLASSES + 1)), 10**6, exact=True)
