"""llama.cpp's test-backend-ops, which compares each operation of its Metal back end with its CPU back end."""

import csv
import math
import os
import random
import re
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

_MOST_IN_SHARD, _MOST_IN_SAMPLED_SHARD = 120, 50
_NO_SWEEP = "LLAMA_TEST_FA_VEC_DISABLE"
# After its listed cases, the test sweeps the tunings of the vector attention kernel over these shapes.
_SWEEP = tuple(
    rf"^hsk={head},.*,nh=4,nr23=\[1,1\],kv={keys},nb=[13],mask=1,sinks={sinks},max_bias=0\.0+,"
    rf"logit_softcap=0\.0+,prec=f32,type_K={kind},type_V={kind},"
    for head, keys, sinks, kind in product((128, 576), (512, 4097), (0, 1), ("f16", "q4_0"))
)
_NO_REFERENCE = "skipped, since the CPU back end lacks them"
_SWEPT = re.compile(r"slice: (\d+) cases run, (\d+) failed")
_RESULT = re.compile(r"(?m)^(?:\[\w+\].*?)? +(\w+)\((.*)\): .*?(?:\x1b\[1;3\dm(OK|FAIL)|not supported \[(CPU)\])")


def supported_cases(program: Path) -> dict[str, list[str]]:
    """The parameters of each case, by operation."""
    table = subprocess.run([program, "support", "-b", "MTL0", "--output", "csv"], capture_output=True, text=True)
    table.check_returncode()
    cases = defaultdict(dict)
    for row in csv.DictReader(table.stdout.splitlines()):
        if row["supported"] == "1":
            cases[row["op_name"]][row["op_params"]] = None
    return {operation: list(found) for operation, found in cases.items()}


def shards_of_graphs(source: Path, cases: dict[str, list[str]]) -> list[list[str]]:
    """The cases of fused operations, which `support` leaves out. Their names are in the test's source alone."""
    returned = " ".join(re.findall(r"(?s)string op_desc\(.*?return (.*?);", source.read_text()))
    names = set(re.findall(r'"(\w*[A-Z0-9])"', returned)) - cases.keys()
    return [["-o", f"{name}$" if name.startswith("_") else name] for name in sorted(names)]


def sampled(cases: dict[str, list[str]], count: int) -> dict[str, list[str]]:
    """Cases of each operation from its smaller half, evenly spaced, since large ones take minutes on a CPU."""

    def size(parameters: str) -> float:
        return sum(math.log(int(number) or 1) for number in re.findall(r"(?<=[=\[,])\d+(?=[,\]]|$)", parameters))

    def chosen(found: list[str]) -> list[str]:
        ordered = sorted(found, key=size)
        wanted = {ordered[len(found) * (at + 1) // (2 * count + 2)] for at in range(count)}
        return [parameters for parameters in found if parameters in wanted]

    return {operation: chosen(found) for operation, found in cases.items()}


def shards_of_sample(cases: dict[str, list[str]]) -> list[list[str]]:
    names = [f"{operation}({parameters})" for operation, found in cases.items() for parameters in found]
    starts = range(0, len(names), _MOST_IN_SAMPLED_SHARD)
    return _shuffled([["-o", ",".join(names[start : start + _MOST_IN_SAMPLED_SHARD])] for start in starts])


def shards_of_all(cases: dict[str, list[str]]) -> list[list[str]]:
    """Compiling takes most of the time, so cases that begin with the same parameters stay together."""
    small = {operation: len(found) for operation, found in cases.items() if len(found) <= _MOST_IN_SHARD}
    # Even an operation with one case has a kernel to compile.
    shards = [["-o", ",".join(group)] for group in _packed({name: count + 20 for name, count in small.items()})]
    for operation in sorted(cases.keys() - small.keys()):
        prefixes = _prefixes(cases[operation], 1)
        shards += [["-o", operation, "-p", f"^{_any_of(group)}"] for group in _packed(prefixes)]
        shards.append(["-o", operation, "-p", f"^(?!{_any_of(prefixes)})"])  # whole graphs, which are not listed
    listed = _any_of(cases["FLASH_ATTN_EXT"][:1])  # The test ends at once if no listed case matches.
    shards += [["-o", "FLASH_ATTN_EXT", "-p", f"{pattern}|^{listed}"] for pattern in _SWEEP]
    return _shuffled(shards)


def _shuffled(shards: list[list[str]]) -> list[list[str]]:
    """Neighbours would compile the same pipelines at the same time."""
    random.Random(0).shuffle(shards)
    return shards


def _prefixes(cases: list[str], length: int) -> dict[str, int]:
    """Splits the cases by their first parameters, until each part is small."""
    parts = defaultdict(list)
    for parameters in cases:
        parts[",".join(re.split(r",(?=\w+=)", parameters)[:length])].append(parameters)
    counts = {}
    for prefix, part in parts.items():
        counts |= _prefixes(part, length + 1) if len(part) > _MOST_IN_SHARD else {prefix: len(part)}
    return counts


def _packed(weights: dict[str, int]) -> list[list[str]]:
    groups, room = [], 0
    for name, weight in weights.items():
        if weight > room:
            groups.append([])
            room = _MOST_IN_SHARD
        groups[-1].append(name)
        room -= weight
    return groups


def _any_of(prefixes: Iterable[str]) -> str:
    escaped = (re.sub(r"[][.+*(){}]", r"\\\g<0>", prefix) for prefix in prefixes)
    return f"({'|'.join(escaped)})(,|$)"


def run(program: Path, cases: dict[str, list[str]], shards: list[list[str]], jobs: int, seconds: float, logs: Path):
    """Prints the failures and the totals. Returns whether every case passed."""
    deadline, unfinished = time.monotonic() + seconds, []
    os.environ["TEST_ARG_HARDWARE_CONCURRENCY"] = str(max(1, os.cpu_count() // jobs))

    def run_shard(number: int) -> str:
        """Returns its output. `logs` keeps that of a finished shard for a run that is resumed."""
        log, partial = logs / f"operations-{number}.log", logs / f"operations-{number}.partial"
        if log.exists():
            return log.read_text()
        if (left := deadline - time.monotonic()) <= 0:
            unfinished.append(number)
            return ""
        sweep = {} if shards[number][-1].startswith(_SWEEP) else {_NO_SWEEP: "1"}
        with partial.open("w") as output, log.with_suffix(".err").open("w") as errors:
            try:
                command = [program, "-b", "MTL0", *shards[number]]
                status = subprocess.call(command, stdout=output, stderr=errors, timeout=left, env=os.environ | sweep)
            except subprocess.TimeoutExpired:
                status = "a timeout"
        if status in (0, 1):
            return partial.rename(log).read_text()
        print(f"{partial} ends with {status}", flush=True)
        unfinished.append(number)  # No list would show the fused cases that it lost.
        return partial.read_text()

    logs.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs) as pool:
        text = "".join(pool.map(run_shard, range(len(shards))))
    results = [((name, each), verdict or _NO_REFERENCE) for name, each, verdict, _ in _RESULT.findall(text)]
    results.sort(key=lambda result: result[1] == "FAIL")  # A case that runs several times must pass each time.
    verdicts = {(name, each): "not run" for name, found in cases.items() for each in found} | dict(results)
    for (name, parameters), verdict in verdicts.items():
        if verdict == "FAIL":
            print(f"FAIL {name}({parameters})")
    for number in sorted(unfinished):
        print("unfinished:", " ".join(shards[number])[:100])
    if absent := Counter(name for (name, _), verdict in verdicts.items() if verdict == "not run"):
        print("not run:", ", ".join(f"{count} of {name}" for name, count in absent.items()))
    totals, operations = Counter(verdicts.values()), len({name for name, _ in verdicts})
    print(f"{operations} operations:", ", ".join(f"{count} {verdict}" for verdict, count in totals.most_common()))
    sweep_cases, sweep_failures = (sum(int(counts[column]) for counts in _SWEPT.findall(text)) for column in (0, 1))
    print(f"The sweep of attention kernels: {sweep_cases} cases, {sweep_failures} FAIL")
    return totals.keys() <= {"OK", _NO_REFERENCE} and not unfinished and not sweep_failures
