"""`anymetal bench cosine` and `cosine-sweep`"""

from functools import partial

from anymetal.cli.bench_output import Cold, Common, Iters, Route, Size, Sizes, Warmup, takes_common, whole_numbers


@takes_common
def cosine(
    common: Common,
    rows: Size = 13_671,
    dimension: Size = 768,
    queries: Size = 300,
    k: Size = 10,
    route: Route = None,
    iters: Iters = 20,
    warmup: Warmup = 3,
    cold: Cold = False,
) -> None:
    """A top-k cosine search, with its recall and its largest score error against float64.

    \b
    Example:
      anymetal bench cosine --rows 100000 --queries 32
    """
    _search(common, [rows], dimension, [queries], k, route, iters, warmup, cold)


@takes_common
def cosine_sweep(
    common: Common,
    rows: Sizes = "13671,65536,262144,1300000",
    dimension: Size = 768,
    queries: Sizes = "300,1",
    k: Size = 10,
    route: Route = None,
    iters: Iters = 3,
    warmup: Warmup = 0,
    cold: Cold = False,
) -> None:
    """Searches by the number of rows and of queries.

    \b
    Example:
      anymetal bench cosine-sweep --format csv
    """
    sizes, counts = whole_numbers(rows, "--rows"), whole_numbers(queries, "--queries")
    _search(common, sizes, dimension, counts, k, route, iters, warmup, cold)


def _search(
    common: Common,
    sizes: list[int],
    dimension: int,
    counts: list[int],
    k: int,
    route: str | None,
    iters: int,
    warmup: int,
    cold: bool,
) -> None:
    from anymetal.bench.cosine import Searches

    device, schedule = common.start(iters, warmup, cold)
    searches = Searches(device, sizes, dimension, max(counts), k, route)
    steps = [
        (f"cosine, {count:,} × {rows:,} scores", partial(searches.measure, rows, count, schedule))
        for rows in sizes
        for count in counts
    ]
    common.print(device, "cosine", steps, as_summary=True)
