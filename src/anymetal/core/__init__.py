"""Errors, findings, types and layouts. Private: use the names that `anymetal` exports."""
