import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anymetal as am
from anymetal.fleet import cosine
from tests.fleet.clusters import wait_until
from tests.fleet.conftest import ALPHA


def assert_same(actual, expected):
    for left, right in zip(actual, expected, strict=True):
        assert (left.dtype, left.shape, left.tobytes()) == (right.dtype, right.shape, right.tobytes())


def test_shards_give_the_single_host_result_through_adds_and_losses(cluster, kill_during, cpu, monkeypatch):
    monkeypatch.setattr(cosine, "_MESSAGE_BYTES", 2048)
    rng = np.random.default_rng(0)
    rows = rng.integers(-1, 2, (300, 4)).astype(np.float64)  # Most scores tie, and some rows have no direction.
    queries, whole = np.vstack([rows[:20], np.zeros(4), rng.normal(size=(5, 4))]), am.ops.CosineIndex(rows, device=cpu)
    whole.search(queries, 7)  # Its kernels are now in the cache that the workers share.
    cluster.add(doomed=ALPHA)
    with am.fleet.CosineIndex(rows, scheduler=cluster.address) as index:
        assert index.shards == dict.fromkeys(["alpha-9", "beta", "doomed"], 100)

        @settings(max_examples=6)
        @given(st.integers(0, 9), st.integers(0, 400))
        def add_and_search(count, k):
            more = rng.integers(-1, 2, (count, 4), np.int8)
            index.add(more), whole.add(more)
            assert_same(index.search(queries, k), whole.search(queries, k))

        add_and_search()
        assert_same(index.search(queries[0], 7), whole.search(queries[0], 7))
        with pytest.raises(am.LaunchError, match="have 3 components, but the index has 4"):
            index.add([1, 2, 3])

        kill_during("doomed", cosine._search)
        assert_same(index.search(queries, 40), whole.search(queries, 40))
        assert_same(index.search(queries, 999), whole.search(queries, 999))
        assert "doomed" not in index.shards and sum(index.shards.values()) == len(index) == len(whole)
    wait_until(lambda: not cluster.children_of("beta"))
    with pytest.raises(am.LaunchError, match="closed"):
        index.search(queries, 1)
