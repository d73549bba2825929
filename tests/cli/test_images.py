import json

import numpy as np
import pytest
from PIL import Image

from tests.support.kernels import EXAMPLES

INVERT = """#include <metal_stdlib>
using namespace metal;
kernel void invert(texture2d<float> in [[texture(0)]], texture2d<float, access::write> out [[texture(1)]],
                   uint2 at [[thread_position_in_grid]]) { out.write(float4(1 - in.read(at).rgb, 1), at); }
kernel void pick(texture2d<uint> t, sampler s, device const float4* image, device float2* out) {
    *out = float2(t.sample(s, float2(3.5, 0.5)).r, image[1].g * 255); }"""


@pytest.fixture
def photo(folder):
    pixels = np.random.default_rng(0).integers(0, 256, (13, 37, 3), np.uint8)
    Image.fromarray(pixels).save(folder / "my photo.png")
    (folder / "invert.metal").write_text(INVERT)
    return pixels


def test_an_image_filter_from_the_command_line(cli, photo, device):
    result = cli(
        "run", EXAMPLES / "blur.metal", "blur", "my photo.png", "zeros:13x37", "--save", "out=b.png", "--device", device
    )
    assert result.status == 0, result.err
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(photo, ((2, 2), (2, 2), (0, 0)), "edge"), (5, 5), (0, 1))
    np.testing.assert_allclose(np.asarray(Image.open("b.png"))[..., :3], windows.mean((3, 4)), atol=0.501)


def test_samplers_npy_textures_and_images_as_buffers(cli, photo):
    np.save("t.npy", np.uint8([[1, 2, 3, 4]]))
    result = cli(
        "run", "invert.metal", "pick", "t.npy", '{"coord": "pixel"}', "my photo.png", "zeros:1", "--format", "json"
    )
    assert json.loads(result.out)["buffers"][-1]["values"] == pytest.approx([4, photo[0, 1, 1]])


def test_gpumkat_image_buffers(cli, photo, folder):
    images = [
        {"name": "in", "image_path": "my photo.png", "width": 0, "height": 0, "type": "float"},
        {"name": "out", "width": 37, "height": 13, "pixel_format": "BGRA8Unorm", "texture_usage": ["shader_write"],
         "backend": "texture", "bind": {"as": "texture", "index": 1}},
    ]  # fmt: skip
    (folder / "job.json").write_text(
        json.dumps({"metallib_path": "invert.metallib", "function_name": "invert", "image_buffers": images})
    )
    assert cli("run", "job.json", "--save", "out=inverted.png").status == 0
    np.testing.assert_array_equal(np.asarray(Image.open("inverted.png"))[..., :3], 255 - photo)


def test_a_damaged_image_is_named(cli, photo, folder):
    (folder / "cut.png").write_bytes((folder / "my photo.png").read_bytes()[:200])
    result = cli("run", "invert.metal", "invert", "cut.png", "zeros:2x2")
    assert result.status == 2 and "cut.png: not a readable image" in result.err
