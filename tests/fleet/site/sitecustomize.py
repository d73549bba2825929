"""Loaded by every process of the tests' clusters. The environment says what that process must pretend."""

import os
import sys

OUTSIDE = os.environ.get("FLEET_TEST_OUTSIDE")  # a file that gets each address beyond loopback that was tried
HIDDEN = os.environ.get("FLEET_TEST_HIDDEN")  # a folder that only the client has
VERSION = os.environ.get("FLEET_TEST_VERSION")  # of anymetal, or "none"


def guard(event, arguments):
    """It runs before the call that it is told of, so what it refuses never happens."""
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(address := arguments[1], tuple):
        if OUTSIDE and address[0] != "127.0.0.1":
            with open(OUTSIDE, "a") as file:
                file.write(f"{event} {address} in {sys.argv}\n")
            raise RuntimeError(f"{address} is not on loopback")
    elif event == "open" and HIDDEN and str(arguments[0]).startswith(HIDDEN):
        raise FileNotFoundError(2, "that file is on the client", arguments[0])


sys.addaudithook(guard)
if VERSION == "none":
    sys.modules["anymetal"] = None
elif VERSION:
    import anymetal

    anymetal.__version__ = VERSION
