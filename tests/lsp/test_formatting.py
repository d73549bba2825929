import re

import pytest
from pygls.exceptions import JsonRpcException

MESSY = """#include "z.h"
#include "a.h"
template <typename T> [[kernel]] void  fill( device T*out[[buffer(0)]],uint position [[thread_position_in_grid]]){
out[position]=1.0h;  // é😀
}
template [[host_name("fill_f32")]] [[kernel]] decltype(fill<float>) fill<float>;
"""


def formatted(editor, path, text, method="formatting", **more):
    edits = editor.ask(method, path, text, options={"tabSize": 4, "insertSpaces": True}, **more)
    for edit in reversed(edits):
        text = (
            text[: editor.offset(text, edit.range.start)] + edit.new_text + text[editor.offset(text, edit.range.end) :]
        )
    return text


def test_only_spacing_changes(editor, main):
    text = formatted(editor, main, MESSY)
    assert "\n    out[position] = 1.0h; // é😀\n" in text
    assert "".join(text.split()) == "".join(MESSY.split())
    assert formatted(editor, main, text) == text
    assert formatted(editor, main, "\ufeff" + MESSY.replace("\n", "\r\n")) == "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("columns", [24, 40, 60])
def test_a_style_file_is_honoured_and_attributes_stay_whole(editor, folder, columns):
    (folder / ".clang-format").write_text(f"IndentWidth: 3\nColumnLimit: {columns}\n")
    text = formatted(editor, folder / "fill.h", MESSY)
    assert "\n   out[position]" in text
    assert re.findall(r"\[\[.*?\]\]", re.sub(r"(?<![][])\s+|\s+(?![][])", "", text)) == re.findall(
        r"\[\[.*?\]\]", MESSY
    )


def test_a_range(editor, main):
    lines = {"start": {"line": 1, "character": 0}, "end": {"line": 2, "character": 0}}
    assert (
        formatted(editor, main, "int  a;\nint  b;\nint  c;", "rangeFormatting", range=lines)
        == "int  a;\nint b;\nint  c;"
    )


def test_a_bad_style_file_is_named(editor, folder, main):
    (folder / ".clang-format").write_text("IndentWdth: 3\n")
    with pytest.raises(JsonRpcException, match="IndentWdth"):
        formatted(editor, main, MESSY)
