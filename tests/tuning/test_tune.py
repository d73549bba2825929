import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from anymetal.compiler.options import Options
from anymetal.core.errors import InputError
from anymetal.jobs import inputs
from anymetal.jobs.job import Argument, Job
from anymetal.tuning import progress, search, space, trial_process
from tests.support.kernels import ROOT, is_double

SOURCE = """#ifndef WAY
#define WAY 0
#endif
constant bool skips [[function_constant(0)]];
kernel void k(device float* x, device float* out, uint i [[thread_position_in_grid]]) {
    while (WAY == 2 && x[0] >= 0) {}
    if (WAY == 3) out[1l << 44] = 1;
    static_assert(WAY != 4, "no such way");
    x[i] += 1;
    if (!skips || i) out[i] = 2 * x[i];
}"""
JOB = "k.metal", "k", "x=random:64", "out=empty:64", "--threads=64", "--constant=skips=false", "--format=json"


@pytest.fixture
def tune(cli, folder, monkeypatch):  # noqa: F811
    (folder / "k.metal").write_text(SOURCE)
    monkeypatch.setattr(search, "FINAL_ROUNDS", 1)
    return lambda *words, device="cpu": cli("tune", *JOB, "--device", device, *words)


def statuses(result):
    assert result.status == 0, result.err
    return {" ".join(row["options"]): row["status"] for row in json.loads(result.out)["candidates"]}


def test_it_survives_bad_candidates_and_picks_a_verified_one(tune, device, monkeypatch):
    ways = {"2": "hung", "3": "crashed", "4": "invalid", "1": "ok"}
    if device == "metal":
        del ways["2"]
    if is_double(device):
        script = "from tests.backends.metal import double\nfrom anymetal.tuning import trial_process\n"
        script += "with double.as_a_mac(double.devices.MTLDevice()): trial_process.main()"
        monkeypatch.setattr(search, "COMMAND", [sys.executable, "-c", script])
    result = tune("--vary-define", f"WAY={','.join(ways)}", "--timeout", 0.3 if "2" in ways else 30, device=device.name)
    assert statuses(result) == {"": "ok"} | {f"-D WAY={way}": status for way, status in ways.items()}
    assert json.loads(result.out)["best"]["status"] == "ok"


def test_an_output_that_is_left_unwritten_is_wrong(tune):
    found = statuses(tune("--vary-constant", "skips=false,true"))
    assert (found["--constant skips=false"], found["--constant skips=true"]) == ("ok", "wrong")


def test_nothing_matches_the_expected_file(tune):
    np.save("want.npy", np.zeros(64))
    result = tune("--vary-group-size", "32", "--expect", "out=want.npy")
    assert result.status == 1 and "no candidate gives the expected results" in result.err


def test_a_misspelt_macro(tune):
    result = tune("--vary-define", "WAYS=1,2")
    assert result.status == 2 and "did you mean 'WAY'" in result.err


def test_it_goes_on_after_an_interruption(tune, folder, monkeypatch):
    # The state is in the shared cache, where another test's search of the same source would end it.
    (folder / "k.metal").write_text(f"{SOURCE}\n// {folder}")
    add = progress.Progress.add

    def add_and_stop(self, trial):
        add(self, trial)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "add", add_and_stop)
        assert tune("--vary-group-size", "16,32").status != 0
    result = tune("--vary-group-size", "16,32", "--where", "group_x <= 64")
    assert "going on after 1 of 2" in result.err and "1/2" not in result.err and len(statuses(result)) == 3


def test_a_state_file_is_of_one_search(tune):
    path = shutil.copy(ROOT / "tests/fixtures/tuning/version1.json", "state.json")
    result = tune("--state", path)
    assert result.status == 2 and "--restart replaces it" in result.err
    kept = progress.Progress(ROOT / "tests/fixtures/tuning/version1.json", "0" * 64, restart=False)
    assert [(trial.status, trial.seconds) for trial in kept.trials.values()] == [("ok", 0.002), ("hung", None)]


def test_a_search_keeps_the_identity_that_version_1_gave_it():
    arguments = [Argument("x", 0, inputs.Generated("ones", (4,))), Argument("", "t", inputs.Picture(None, "r8unorm"))]
    job = Job("k.metal", "k", Options((), (), "fast", 320), arguments, {"threads": 4}, text="kernel void k() {}")
    assert progress.identity_of(job, "more") == "a2f080e0337b8c57abe4a312ba85c1b715b930d5c20fb780c4afc6f26e4845a9"


def test_derived_sizes_and_conditions():
    derived = {"group_size": "TILE, TILE // ROWS", "groups": "100 / group_x", "threadgroup_memory": "4 * TILE"}
    found = space.Space({"TILE": ["8", "64"]}, {"ROWS": [1, 4]}, [], derived, ["64 <= group_x * group_y <= 1024"])
    assert [" ".join(candidate.options()) for candidate in found.candidates(None, 0)] == [
        "-D TILE=8 --constant ROWS=1 --group-size 8,8 --groups 13 --threadgroup-memory 0=32",
        "-D TILE=64 --constant ROWS=4 --group-size 64,16 --groups 2 --threadgroup-memory 0=256",
    ]
    assert len(found.candidates(1, 0)) == 1


@pytest.mark.parametrize("text", ["open('x')", "TYPE * 9", "2 ** 99", "1 / 0", "TILES", "(" * 400, ""])
def test_expressions_that_are_refused(text):
    with pytest.raises(InputError):
        space.evaluate(text, {"TILE": 8, "TYPE": "half"})


@pytest.mark.not_on_apple_gpus("a Mac writes only to the first mip level")
@pytest.mark.parametrize("level", [0, 1])
def test_a_texture_that_changes_in_place_is_restored(device, monkeypatch, level):
    text = f"""#include <metal_stdlib>
    kernel void k(metal::texture2d<uint, metal::access::read_write> t) {{
        t.write(t.read(uint2(0), {level}) + 1, uint2(0), {level}); }}"""
    texture = Argument("t", "t", inputs.Picture(None, "r32uint", (4, 4), mipmaps=True))
    job = Job(Path("k.metal"), "k", Options((), (), "fast", 320), [texture], {"threads": 1}, text=text)
    prepare, prepared = trial_process._prepared, []
    monkeypatch.setattr(trial_process, "_prepared", lambda *given: prepared.append(prepare(*given)) or prepared[-1])
    assert trial_process._try(trial_process.Request(job, None, None), device, lambda _: None).status == "ok"
    assert prepared[-1].resident["t"].numpy(level)[0, 0] == 1
