import contextlib
import os
import sys

# `python -m` puts the current folder first, where a stray file would be imported in place of a library or a plugin.
with contextlib.suppress(OSError):  # The folder has been deleted.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]

from anymetal.cli import main

main()
