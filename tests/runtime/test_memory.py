import pytest

from ephris_jax.runtime.memory import Size, hint_width, needed_bytes
from ephris_jax.storage.loading import load_model


@pytest.mark.parametrize(("nodes", "width"), [(1, 256), (2**18, 256), (2**18 + 1, 128), (10**8, 32)])
def test_the_hints_narrow_on_large_graphs(nodes, width):
    assert hint_width(nodes) == width


@pytest.mark.parametrize(("nodes", "classes", "measured_gib"), [(10**6, 5, 6.2), (50_000, 50, 2.2)])
def test_the_estimate_is_near_the_measured_growth_of_a_process(nodes, classes, measured_gib):
    size = Size(nodes, 32, 8 * nodes, classes, runs_trunk=False)
    assert needed_bytes(load_model(None).config, size, 4) / 2**30 == pytest.approx(measured_gib, rel=0.1)
