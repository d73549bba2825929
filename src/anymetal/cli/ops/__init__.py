"""The verbs of `am.ops`."""
