import csv
import io

import pytest

from anymetal.ops import packing
from anymetal.ops.products import epilogue

SMALL = ("bench", "lowp", "--m", 9, "--n", 40, "--k", 70, "--iters", 2, "--device", "cpu")


def test_each_stage_has_a_row_that_names_its_route(rows):
    found = rows(*SMALL, "--route", "tensor", "--reps", 2)
    assert [(row["stage"], row["route"], row.get("act")) for row in found] == [
        ("pack-a", "pack", None),
        ("pack-b", "pack", None),
        ("matmul", "tensor", None),
        ("epilogue", "pass", "gelu"),
        ("separate", "tensor+pass", "gelu"),
        ("fused", "tensor", "gelu"),
    ]
    assert all(row["ok"] and len(row["samples_seconds"]) == 2 and row["host_id"] for row in found)
    assert ["gflops_p50" in row for row in found] == [False, False, True, False, True, True]


def test_blas_has_no_fused_row_and_compare_pairs_the_others(cli, folder):
    for name, style in (("old.csv", "csv"), ("new.jsonl", "json")):
        result = cli(*SMALL, "--types", "half,mxfp4", "--format", style)
        assert result.status == 0 and "blas cannot fuse" in result.err
        (folder / name).write_text(result.out)
    assert [row["types"] for row in csv.DictReader(io.StringIO((folder / "old.csv").read_text()))] == ["half,mxfp4"] * 5
    compared = cli("compare", "old.csv", "new.jsonl").out
    assert compared.count("lowp stage=") == 5 and "stage=separate types=half,mxfp4 m=9" in compared
    assert "only in" not in compared


def test_a_stage_that_writes_nothing_is_wrong(rows, monkeypatch):
    def only_once(x, out, convert=packing.convert, filled=[]):  # noqa: B006
        if not any(out is other for other in filled):
            filled.append(out)
            convert(x, out)

    monkeypatch.setattr(packing, "convert", only_once)
    monkeypatch.setattr(epilogue, "own_pass", lambda *_: lambda *_: None)
    assert [row["stage"] for row in rows(*SMALL, status=1) if row["ok"]] == ["matmul"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--types", "fp8"), "unknown format 'fp8'"),
        (("--types", "half,half,half"), "one format or two"),
        (("--types", "fp8_e4m3,half"), "must have one format"),
        (("--types", "half", "--fast-fp8"), "--fast-fp8 is for a product of two FP8 matrices"),
        (("--route", "tensors"), "no route 'tensors'"),
        (("--m", 10**9, "--n", 10**9), "over 80%"),
    ],
)
def test_what_is_refused(cli, words, message):
    result = cli(*SMALL, *words)
    assert (result.status, result.out) == (2, "") and message in result.err
