"""Seconds from a key to the language server's answer, over the wire, on a 500-line file and on ggml's."""

import itertools
import json
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.workloads import medians, print_table
from conformance import corpus
from tests.lsp.editor import CURSOR, Editor

LINES = 500
KERNEL = """struct Args@ { uint columns; float scale; float4 bias; };

kernel void softmax@(device const float4* x [[buffer(0)]], device half4* y [[buffer(1)]],
                     constant Args@& args [[buffer(2)]], uint row [[threadgroup_position_in_grid]],
                     uint lane [[thread_index_in_simdgroup]], uint part [[simdgroup_index_in_threadgroup]]) {
    threadgroup float sums[32];
    float most = -INFINITY, sum = 0;
    for (uint i = lane; i < args.columns; i += 32) {
        float4 v = fma(x[row * args.columns + i], float4(args.scale), args.bias);
        most = max(most, max(max(v.x, v.y), max(v.z, v.w)));
    }
    most = simd_max(most);
    for (uint i = lane; i < args.columns; i += 32)
        sum += dot(exp(x[row * args.columns + i].wzyx - most), float4(1));
    sums[part] = simd_sum(sum);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = lane; i < args.columns; i += 32)
        y[row * args.columns + i] = half4(exp(x[row * args.columns + i] - most) / sums[part]);
}

"""
EDITED = "\nkernel void edited(device float4* out) {{ out[{}].{} = 1; }}\n"


def row(editor: Editor, name: str, path: Path, text: str, rounds: int) -> list[str]:
    numbers = itertools.count()

    def timed(member: str, answer):
        def measure() -> float:
            edited, start = text + EDITED.format(next(numbers), member), time.perf_counter()
            assert answer(edited)
            return time.perf_counter() - start

        return measure

    times = medians(
        timed("x", lambda edited: not editor.check(path, edited)),
        timed("nope", lambda edited: len(editor.check(path, edited)) == 1),
        timed(CURSOR, lambda edited: editor.ask("completion", path, edited)),
        timed(CURSOR + "xy", lambda edited: "size 8" in editor.ask("hover", path, edited).contents.value),
        rounds=rounds,
    )
    editor.close(path)
    return [name, f"{text.count(chr(10)):,}", *(f"{seconds:.2f}" for seconds in times)]


if __name__ == "__main__":
    editor = Editor()
    kernels = (KERNEL.replace("@", str(number)) for number in range(LINES // KERNEL.count("\n")))
    with tempfile.TemporaryDirectory() as folder:
        source = "#include <metal_stdlib>\nusing namespace metal;\n" + "".join(kernels)
        rows = [row(editor, "25 softmax kernels", Path(folder, "rows.metal"), source, 15)]
        ggml = corpus.ggml()
        copy = Path(shutil.copytree(ggml.kernels, Path(folder, "ggml")))
        options = {"include_dirs": list(map(str, ggml.include_dirs)), "defines": ggml.defines}
        (copy / ".anymetal.json").write_text(json.dumps(options))
        for path in (copy / "norm.metal", copy / "mul_mv.metal"):
            rows.append(row(editor, f"ggml's `{path.name}`", path, path.read_text(), 3))
    editor.quit()
    header = ["File", "Lines", "Diagnostics, no error, s", "With an error, s", "Completion, s", "Hover, s"]
    print_table("Language server", header, rows)
