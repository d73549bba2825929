"""Removes what cannot be compiled because it is not compute code, so that the rest of the file can be."""

import re

from anymetal.compiler.diagnostics import Diagnostic
from anymetal.compiler.rewrite.attributes import AttributeRewriter
from anymetal.compiler.rewrite.declarations import Declaration, declared_name
from anymetal.compiler.rewrite.tokens import Source
from anymetal.core.reflection import EntryPoint

_FEATURES = {
    "ray tracing": r"ray|intersect(or|ion_\w+)|\w*acceleration_structure|(triangle|world_space)_data|instancing",
    "imageblocks": r"imageblock\w*",
    "mesh shading": r"mesh|mesh_grid_properties|topology",
    "tessellation": r"MTL(Quad|Triangle)TessellationFactorsHalf|patch_control_point",
    "function tables": r"visible_function_table",
    "indirect command buffers": r"(render|compute)_(command|pipeline_state)|command_buffer|primitive_type",
    "fragment-only functions": r"dfd[xy]|fwidth|discard_fragment|get_num_samples|get_sample_position|interpolant",
    "tensor convolution": r"convolution2d\w*",
    "tensors with scale planes": r"tensor_blockwise|tensor_plane_\w+|metal_fp8_ue8m0_format",
    "packed numeric types": r"packed_numeric_type|u?int2b_format",
    "multisample textures": r"(texture|depth)2d_ms(_array)?",
    "cube textures": r"(texture|depth)cube(_array)?|gradientcube",
    "depth textures": r"depth2d(_array)?",
    "sparse textures": r"sparse_\w+",
    "rasterization rate maps": r"rasterization_rate_map_\w+",
}
_UNKNOWN = re.compile(r"(?:unknown type name|no (?:template|member|type) named|undeclared identifier) '(\w+)'")


class Refusals:
    def __init__(self, source: Source, declarations: list[Declaration], attributes: AttributeRewriter) -> None:
        self._source = source
        self._attributes = attributes
        self._outermost = [found for found in declarations if found.kind != "namespace" and not found.owner]
        self._removed: dict[str, str] = {}  # the names of removed declarations, each with the reason
        self.entry_points: list[EntryPoint] = []

    def remove_failing(self, diagnostics: list[Diagnostic]) -> bool:
        """Returns whether anything was removed."""
        count = len(self._outermost)
        for error in diagnostics:
            places = [found.token.index for found in (error, *error.notes) if found.token]
            if error.severity != "error" or not places:
                continue
            declaration = next((found for found in self._outermost if places[0] in found.span), None)
            if declaration in self._attributes.graphics_functions:
                self._erase(declaration)
            elif declaration and (unknown := _UNKNOWN.search(error.message)) and (reason := self._reason(unknown[1])):
                self._refuse(declaration, reason)
        return len(self._outermost) < count

    def _reason(self, name: str) -> str | None:
        feature = next((feature for feature, names in _FEATURES.items() if re.fullmatch(names, name)), None)
        return f"{feature} ('{name}')" if feature else self._removed.get(name)

    def _erase(self, declaration: Declaration) -> None:
        self._source.erase(declaration.span)
        self._outermost.remove(declaration)
        first, last = (self._source.tokens[at].line for at in (declaration.start, declaration.end - 1))
        lines = self._source.lines
        start = next(row for row, line in enumerate(lines) if line is first)
        for line in lines[start : next(row for row in range(start, len(lines)) if lines[row] is last)]:
            if line.directive.startswith("#pragma"):  # A loop hint without its loop is an error.
                line.directive = ""

    def _refuse(self, declaration: Declaration, reason: str) -> None:
        source = self._source
        name = source[declaration.name if declaration.name >= 0 else declared_name(source, declaration.span)]
        self._removed[name] = reason
        self._erase(declaration)
        if declaration in self._attributes.kernels:
            names = [at for at in declaration.span if source[at] == "host_name"]
            if names:
                name = "".join(source[at][1:-1] for at in range(names[0] + 2, source.tokens[names[0] + 1].partner))
            if names or not (declaration.is_template or declaration.is_instantiation):
                line = source.tokens[declaration.head].line
                refusal = f"it uses {reason}, which anymetal does not support"
                self.entry_points.append(EntryPoint(name, "", line.file, line.number, (), refusal=refusal))
