import pytest

from tests.lsp.sources import HEADER, SOURCE, in_kernel, in_template, pointing

pytestmark = pytest.mark.usefixtures("header")
PARTICLE = {"id", "position", "mass", "flags", "weigh"}


def offered(editor, path, text, **more):
    return {item.label: item for item in editor.ask("completion", path, text, **more)}


@pytest.mark.parametrize(
    ("code", "members"),
    [
        ("all->‸", PARTICLE),
        ("nope(); if (SCALE(all[at.x].ma‸", PARTICLE),
        ("for (;;) { auto& r = q; r.‸", {"d", "position"}),
        ("Mode m = Mode::‸", {"quick", "exact"}),
        ('\n#include "missing.h"\nutil::‸', {"twice"}),
        ("// v.‸", set()),
        ("float f = 1.‸", set()),
    ],
)
def test_members_in_half_typed_code(editor, main, code, members):
    assert set(offered(editor, main, in_kernel(code))) == members


@pytest.mark.parametrize(
    ("text", "length"),
    [
        (in_kernel("at.‸"), 2),
        (in_kernel("tile[0].xyz.‸"), 3),
        (in_kernel("photo.read(at).‸"), 4),
        (in_template("value.‸\n"), 2),
    ],
    ids=["input", "swizzle", "call", "template"],
)
def test_swizzles_fit_the_vector(editor, main, text, length):
    found = offered(editor, main, text)
    assert len(found) == 2 * sum(length**count for count in (1, 2, 3, 4))
    assert set("".join(found)) == set("xyzw"[:length] + "rgba"[:length])
    assert found["yx"].detail.endswith("2") and "xg" not in found


def test_a_texture_offers_what_its_shape_and_access_allow(editor, main):
    photo, volume = (offered(editor, main, in_kernel(f"{name}.‸")) for name in ("photo", "volume"))
    assert set(photo) == {"fence", "gather", "get_height", "get_num_mip_levels", "get_width", "read", "sample"}
    assert set(volume) == {"fence", "get_depth", "get_height", "get_num_mip_levels", "get_width", "write"}
    assert photo["read"].detail == "float4 read(uint2 p, uint lod = 0)"


def test_members_in_a_method_of_a_header(editor, header):
    assert "xyz" in offered(editor, header, HEADER.replace("return mass * gravity;", "return position.‸"))


def test_names(editor, main):
    found = offered(editor, main, in_kernel("float y = si‸"))
    wanted = "sin simd_prefix_exclusive_sum half4x4 texture2d M_PI_F SCALE tile all blend Particle util threadgroup"
    assert set(wanted.split()) <= set(found)
    assert "out" not in found and not [name for name in found if name.startswith("__")]
    assert found["all"].detail == "device Particle *" and found["sin"].detail == "T sin(T x)"
    assert found["sin"].insert_text is None
    bare = offered(editor, main, "#include <metal_stdlib>\nkernel void k() { ‸ }")
    assert (bare["sin"].insert_text, bare["float4"].insert_text) == ("metal::sin", None)


def test_attributes_and_headers(editor, main):
    found = offered(editor, main, "kernel void k(uint i [[thr‸")
    assert {"thread_position_in_grid", "buffer", "host_name"} <= set(found) and "sin" not in found
    assert not offered(editor, main, in_kernel("tile[‸"), context={"triggerKind": 2, "triggerCharacter": "["})
    assert "metal_stdlib" in offered(editor, main, "#include <‸")
    assert "types.h" in offered(editor, main, pointing(SOURCE, '"‸types.h"'))


@pytest.mark.parametrize(
    ("code", "label", "parameter"),
    [
        ("blend(max(1, 2), ‸", "float blend(float a, float b, float t = 0.5)", "float b"),
        ("simd_shuffle(vec<float, 2>(1, 2), (‸", "T simd_shuffle(T x, ushort operand)", "ushort operand"),
        ("volume.write(0, ‸);", "void write(half4 color, uint3 p, uint lod = 0)", "uint3 p"),
        ("all->weigh(‸", "float weigh(float gravity)", "float gravity"),
        ("SCALE(1, ‸", "SCALE(v, by)", "by"),
    ],
)
def test_signature_help(editor, main, code, label, parameter):
    found = editor.ask("signatureHelp", main, in_kernel(code))
    active = found.signatures[found.active_signature]
    assert (active.label, active.parameters[found.active_parameter].label) == (label, parameter)
