"""Runs `ringd` as a command's own daemon. On Linux it stops even if that command is killed, and so frees its device."""

import ctypes
import signal
import sys

from .app import main

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
    main()
