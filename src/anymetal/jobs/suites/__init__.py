"""Test suites, for `anymetal test`."""
