import ml_dtypes
import numpy as np
import pytest

import anymetal as am
from anymetal.ops.cosine import operands
from anymetal.ops.cosine.passes import Passes
from anymetal.runtime import discovery
from tests.ops.cosines import normal, reference


@pytest.mark.parametrize("shape", [(1, 1, 1), (67, 35, 33), (3, 70, 771)])
def test_scores(device, shape):
    queries, rows = normal(shape[0], shape[2], seed=1), normal(*shape[1:])
    scores = am.ops.cosine_scores(queries, rows, device=device)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, reference(queries, rows), rtol=0, atol=3e-7)
    resident = am.ops.cosine_scores(device.buffer(queries[-1]), rows)
    assert resident.device is device and resident.numpy().tobytes() == scores[-1].tobytes()


def test_rows_that_cannot_be_scored(device):
    rows = [[3, 4], None, [1, 2, 3], [0, 0], [], np.float32([np.nan, 1]), (1, -np.inf), np.int8([-4, -3])]
    scores = am.ops.cosine_scores([[4, 3], [0, 0], [np.inf, 1]], rows, device=device)
    np.testing.assert_allclose(scores, [[0.96, *[-2] * 6, -1], [-2] * 8, [-2] * 8], rtol=2e-7)
    assert am.ops.cosine_scores([1, 2], np.ones((2, 3)), device=device).tolist() == [-2, -2]
    assert am.ops.cosine_scores([], [[], None], device=device).tolist() == [-2, -2]
    assert am.ops.cosine_scores([[1, 2]], [], device=device).shape == (1, 0)


def test_magnitude_does_not_matter(device):
    queries, row = normal(2, 40), normal(40)
    largest = row / np.abs(row).max() * np.finfo(np.float32).max
    rows = [row * 1e30, row * 1e-30, largest, np.float64(row) * 1e300, np.float64(row) * 1e-300]
    scores = am.ops.cosine_scores(queries * np.float32([[1e30], [1e-30]]), rows, device=device)
    np.testing.assert_allclose(scores, reference(queries, [row] * 5), rtol=0, atol=3e-7)


@pytest.mark.not_on_apple_gpus("they flush subnormals")
def test_subnormal_vectors(device):
    assert am.ops.cosine_scores([1, 0], np.float32([[3, 4]]) * np.float32(2**-149), device=device) == np.float32(0.6)


def test_tiles_join_up(device, monkeypatch):
    queries, rows = normal(25, 9), normal(31, 9)
    whole = am.ops.cosine_scores(queries, rows, device=device)
    monkeypatch.setattr(operands, "SLAB_BYTES", 400)
    np.testing.assert_array_equal(am.ops.cosine_scores(queries, rows, device=device), whole)
    np.testing.assert_array_equal(am.ops.cosine_scores(device.buffer(queries), device.buffer(rows)).numpy(), whole)


def test_other_dtypes_and_strides(cpu):
    queries, rows = normal(2, 20), normal(5, 20).astype(ml_dtypes.bfloat16)
    for given in (rows, cpu.buffer(rows), np.asfortranarray(rows.astype(">f8")), list(rows)):
        scores = am.ops.cosine_scores(queries, given, device=cpu)
        np.testing.assert_allclose(np.asarray(scores), reference(queries, rows), rtol=0, atol=3e-7)


def test_only_auto_falls_back(cpu, metal, monkeypatch):
    by_name, score_all, tiles = discovery.device, Passes.score_all, []

    def fail_after_a_tile(passes, *arguments):
        if passes.device is metal and tiles:
            raise am.DeviceError("it was unplugged")
        tiles.append(passes.device)
        score_all(passes, *arguments)

    monkeypatch.setattr(discovery, "device", lambda name=None: metal if name in (None, "auto") else by_name(name))
    monkeypatch.setattr(Passes, "score_all", fail_after_a_tile)
    monkeypatch.setattr(operands, "SLAB_BYTES", 400)
    queries, rows = normal(2, 9), normal(31, 9)
    with pytest.warns(RuntimeWarning, match="ran on the CPU, since metal failed: it was unplugged") as caught:
        scores = am.ops.cosine_scores(queries, rows)
    assert tiles[:2] == [metal, cpu] and caught[0].filename == __file__
    np.testing.assert_allclose(scores, reference(queries, rows), rtol=0, atol=3e-7)

    for given, name, variable in ((rows, metal, ""), (metal.buffer(rows), "auto", ""), (rows, "auto", "metal")):
        monkeypatch.setenv("ANYMETAL_DEVICE", variable)
        with pytest.raises(am.DeviceError, match="unplugged"):
            am.ops.cosine_scores(queries, given, device=name)


@pytest.mark.parametrize(
    ("queries", "rows", "message"),
    [
        ([[1, 2], [3]], [[1, 2]], "queries must all have the same length"),
        (None, [[1, 2]], "queries must be real numbers"),
        ([1j], [[1]], "queries must be real numbers, not complex128"),
        ([1, 2], None, "rows must be a matrix or a list of vectors"),
        ([1, 2], np.ones(2), r"rows must be a matrix or a list of vectors, not of shape \[2\]"),
        ([1, 2], [1, 2], r"rows\[0\] must be one vector or None"),
        ([1, 2], [None, ["a", "b"]], r"rows\[1\] must be real numbers"),
    ],
)
def test_what_is_refused(cpu, queries, rows, message):
    with pytest.raises(am.LaunchError, match=message):
        am.ops.cosine_scores(queries, rows, device=cpu)
