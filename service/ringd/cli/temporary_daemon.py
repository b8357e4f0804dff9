"""Runs `ringd` as a command's own daemon. On Linux it stops even if that command is killed, and so frees its device."""

import signal

from ringd.daemon.parent import signal_when_parent_dies

from .app import main

if __name__ == "__main__":
    signal_when_parent_dies(signal.SIGTERM)
    main()
