"""`anymetal plugin`, and the verbs that plugins add."""
