"""Results as text, JSON and CSV. Private: see `--format`."""
