"""What `print`, `lanes` and `info` show."""

import pytest

from tests.debugger.conftest import LINES

VALUES = {
    "gid": "3",
    "h": "3.0996094",
    "b": "4.5",
    "odd": "true",
    "small": "203",
    "big": "-1099511627776",
    "later": "<not set>",
    "v": "{1.0, 2.0, 3.0, 3.0}",
    "v.zyx * 2": "{6.0, 4.0, 2.0}",
    "v.ba[1]": "3.0",
    "v > 2": "{false, false, true, true}",
    "any(v > 2) && !all(v > 2)": "true",
    "part": "{<not set>, 7.0, <not set>, <not set>}",
    "part.yx + 1": "{8.0, <not set>}",
    "m": "{{1.0, 2.0}, {3.0, 4.0}}",
    "m[1].y": "4.0",
    "grid": "{{1, 2, 3}, {4, 5, 3}}",
    "flags": "{low = -2, high = 700}",
    "flags.low * int(flags.high)": "-1400",
    "mode": "fancy (1)",
    "mode == Mode::fancy": "true",
    "tile": "{cells = {0.5, 1.5}}",
    "settings": "{count = 3, range = {1.0, 2.0}}",
    "(&settings)->range.y": "2.0",
    "x[gid]": "3.0",
    "x[1]@gid": "{1.0, 2.0, 3.0}",
    "own": "3.0",
    "cursor": "(device float*) &x[3] -> {3.0, 4.0, 5.0, 6.0, 7.0}",
    "cursor[-1] + *(cursor + 1) + (cursor - x)": "9.0",
    "cursor == &own && cursor != nullptr": "true",
    "((device const float*)bytes)[5]": "5.0",
    "*(device float4*)bytes": "{0.0, 1.0, 2.0, 3.0}",
    "((device Flags*)bytes)->high": "0",
    "SCALE": "2.5",
    "TABLE": "{-1, 2, 3}",
    "use_bias": "true",
    "offset": "3",
    "never_given": "<not set>  (no value was given for this function constant)",
    "util::BIAS + BIAS": "200",
    "WIDTH": "16",
    "HALF_MAX": "65504.0",
    "sizeof(grid) + sizeof(half3)": "32",
    "max(abs(-2.5), NAN)": "2.5",
    "isinf(1 / 0.0) && isnan(0 / 0.0) && isfinite(h)": "true",
    "gid > 3 && x[100] > 0": "false",
}
ERRORS = {
    "x[8]": "element 8 is out of bounds: x has 8",
    "x[6]@3": "element 8 is out of bounds: x has 8",
    "cursor[-4]": "element -1 is out of bounds",
    "grid[0][3]": "index 3 is not in 0 to 2",
    "gdi": "did you mean 'gid'?",
    "by": f"'by' is not in scope here; line {LINES['lambda'] - 1} declares one",
    "settings.rnage": "did you mean 'range'?",
    "settings.range.z": "a float2 has no component 'z'",
    "settings + 1": "a Settings is not a number",
    "v + m[0]": "float4 and float2 do not mix",
    "h % 2": "'%' takes integers",
    "x[h]": "an index must be an integer",
    "gid / 0": "division by zero",
    "gid = 2": "cannot change a variable; use ==",
    "(gid": "expected ')', but found the end",
    "": "expected an expression",
    "1.2.3": "is not a number",
    "__import__(1)": "cannot call '__import__'",
    "(" * 200 + "1": "nested too deeply",
}


class TestAtOneStop:
    @pytest.mark.parametrize("expression", VALUES)
    def test_a_value(self, stopped, expression):
        assert stopped.value(expression) == VALUES[expression]

    @pytest.mark.parametrize("expression", ERRORS, ids=lambda expression: expression[:20])
    def test_a_bad_expression_is_explained(self, stopped, expression):
        assert ERRORS[expression] in stopped.error(f"print {expression}")

    def test_bits_and_types(self, stopped):
        assert (stopped("p/x h"), stopped("whatis m[0]")) == ("h = 0x4233", "m[0] is a float2")


def test_members_captures_and_template_arguments_are_in_scope(debug):
    session = debug("kinds")
    session("break total thread 2", "break Settings::sum thread 2", "break {lambda} thread 2", "run")
    assert [session.value(name) for name in ("cells", "ROWS", "this->cells[1]")] == ["{0.5, 1.5}", "4", "1.5"]
    assert "not available" in session.error("print AREA")
    assert "Settings::sum" in session("continue") and session.value("count + range.y") == "5.0"
    assert "lambda" in session("continue") and session.value("small + by") == "203"


def test_a_variable_hides_another_only_after_its_declaration(debug):
    session = debug("flow")
    session("break {shadow} thread 5 if i == 3", "run")
    assert session.value("value") == "5"
    session("next")
    assert session.value("value") == "30"
    assert session("info locals").split("\n") == [
        f"value = 30  (declared at line {LINES['shadow']})",
        "i = 3",
        f"value = 5  (declared at line {LINES['start']})",
        "count = 20",
        "f = <not set>",
        "pair = <not set>",
    ]


def test_a_variable_that_an_early_return_skipped_has_no_value(debug):
    session = debug("flow")
    session("break {halves-end}", "run")
    assert (session.value("v"), session.value("late")) == ("-2.0", "<not set>")
    session("thread 1")
    assert (session.value("v"), session.value("late")) == ("2.0", "1.0")


def test_frames_have_their_own_variables(debug):
    session = debug("flow")
    session("break bump thread 4 if by == 30", "run")
    frames = session("bt").split("\n")
    assert frames[0].startswith("#0  util::bump (count = 20, by = 30) at ")
    assert frames[1].startswith("#1  flow (out = &out[0], gid = 4)") and frames[1].endswith(f":{LINES['call']}")
    assert "not in scope" in session.error("print i")
    assert "@call" in session("up") and session.value("i") == "3"
    assert "outermost" in session.error("up") and "@bump" in session("frame 0")


def test_lanes_that_are_elsewhere_say_so(debug):
    session = debug("flow")
    session("break {odd}", "run")
    assert session("lanes side + gid").split("\n")[:4] == [
        f"  lane  0, thread 0: <not in scope at line {LINES['even'] - 1}>",
        "* lane  1, thread 1: side + gid = 2",
        f"  lane  2, thread 2: <not in scope at line {LINES['even'] - 1}>",
        "  lane  3, thread 3: side + gid = 4",
    ]
    assert f"thread 6: value = 6  (at line {LINES['even'] - 1})" in session("lanes value")


def test_threadgroup_memory_and_the_threads_of_a_second_simd_group(debug):
    session = debug("reduce")
    assert "thread 25 (9, 1)" in session("break {fill} thread 9,1", "run")
    assert session.value("tile") == "<not set>"
    session("next 3", "thread 8,7")
    assert (session.value("t"), session.value("gid")) == ("56", "{8, 7}")
    assert session.value("tile[58]@3") == "{122.0, 123.0, <not set>}"
    lanes = session("lanes sum").split("\n")
    assert len(lanes) == 32 and lanes[0].endswith("sum = 890.0") and lanes[31].endswith("<has returned>")
    assert "thread 124 (12, 7) to 127 (15, 7) has returned" in session("info threads")
    session("next")
    assert session.value("partial").endswith("-> {2928.0, 890.0, <not set>, <not set>}")
    assert session("info threadgroup").startswith("partial = {2928.0, 890.0, <not set>, <not set>}\ntile = {8.0, 9.0")
