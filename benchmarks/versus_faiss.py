"""`am.ops.CosineIndex` on the CPU beside faiss's `IndexFlatIP`, which is given unit vectors."""

import statistics
import time

import faiss
import numpy as np

import anymetal as am
from benchmarks.workloads import medians, print_table

K = 10


def timed(search):
    def measure() -> float:
        time.sleep(0.2)  # The other side's idle threads spin for a while.
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            search()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    return measure


def main(count: int = 13_671, dimension: int = 768) -> None:
    rng, rows = np.random.default_rng(0), []
    vectors = rng.standard_normal((count, dimension), np.float32)
    ours, theirs = am.ops.CosineIndex(vectors, device="cpu"), faiss.IndexFlatIP(dimension)
    faiss.normalize_L2(vectors)
    theirs.add(vectors)
    for number in (300, 1):
        queries = rng.standard_normal((number, dimension), np.float32)
        faiss.normalize_L2(queries)
        (scores, ids), (their_scores, their_ids) = ours.search(queries, K), theirs.search(queries, K)
        assert np.abs(scores - their_scores).max() < 1e-6 and (ids == their_ids).mean() > 0.99
        sides = (timed(lambda index=index, q=queries: index.search(q, K)) for index in (ours, theirs))
        own, other = medians(*sides, rounds=9)
        work = f"Top-{K} of {count:,} × {dimension}, {number} {'queries' if number > 1 else 'query'}"
        rows.append([work, f"{own * 1e3:.2f} ms", f"{other * 1e3:.2f} ms", f"{other / own:.2f}×"])
    print_table(f"{ours.device.description}; faiss {faiss.__version__}", ["Work", "anymetal", "faiss", "Speed"], rows)


if __name__ == "__main__":
    main()
