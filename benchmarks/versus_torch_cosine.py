"""`am.ops.CosineIndex` beside torch's float32 matmul and topk, which is given unit vectors. All data is resident."""

from functools import partial

import torch
from torch.nn.functional import normalize

import anymetal as am
from benchmarks.workloads import device_seconds, medians, print_table

K, DIMENSION = 10, 768


def free_bytes() -> int:
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0]


def torch_search(queries, units):
    return (queries @ units.T).topk(K)


def compare(device, count: int, query_counts: tuple[int, ...]) -> tuple[list[list[str]], float]:
    """Also gives the device memory that the index takes beyond its float32 matrix, as a share of that matrix."""
    units = normalize(torch.randn(count, DIMENSION, device="cuda"))
    batches = [normalize(torch.randn(number, DIMENSION, device="cuda")) for number in query_counts]
    before, index, rows = free_bytes(), am.ops.CosineIndex(units), []
    searches = [partial(index.search, device.from_dlpack(queries), K) for queries in batches]
    results = [search() for search in searches]
    extra = (before - free_bytes()) / units.nbytes - 1
    for queries, ours, found in zip(batches, searches, results, strict=True):
        (scores, ids), exact = map(torch.from_dlpack, found), queries.double() @ units.double().T
        assert (scores - exact.topk(K).values).abs().max() < 1e-6 > (scores - exact.gather(1, ids)).abs().max()
        assert all(len(set(best)) == K for best in ids.tolist())
        del exact
        repeats = 2 if count * len(queries) > 1e8 else 10
        sides = (device_seconds(device, run, repeats) for run in (ours, partial(torch_search, queries, units)))
        own, other = medians(*sides)
        work = f"Top-{K} of {count:,} × {DIMENSION}, {len(queries)} {'queries' if len(queries) > 1 else 'query'}"
        rows.append([work, f"{own * 1e3:.3f} ms", f"{other * 1e3:.3f} ms", f"{other / own:.2f}×"])
    return rows, extra


def main() -> None:
    device = am.device("cuda")
    torch.backends.cuda.matmul.allow_tf32 = False
    (small, _), (large, extra) = compare(device, 13_671, (300,)), compare(device, 1_300_000, (300, 1))
    title = f"{device.description}; torch {torch.__version__}"
    print_table(title, ["Work", "anymetal", "torch", "Speed"], large + small)
    print(f"\nBeyond its matrix, the large index and its searches take {extra:.3f}× the matrix.")


if __name__ == "__main__":
    main()
