"""The language server. Types and errors come from Clang, and the outline of a file from tree-sitter."""
