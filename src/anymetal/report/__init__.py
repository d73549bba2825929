"""Results as text, JSON, CSV, XML and web pages. Private: see `--format`."""
