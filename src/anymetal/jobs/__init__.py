"""Runs that are described by a file or a command line. Private: see `anymetal run`."""
