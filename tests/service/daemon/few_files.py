"""`ringd`, under a hard limit of 256 open files."""

import os
import resource
import sys

OPEN_FILES = 256

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    os.execv(sys.executable, [sys.executable, "-m", "ringd", *sys.argv[1:]])
