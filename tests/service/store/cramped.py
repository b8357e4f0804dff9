"""`ringd`, whose --data-dir is a small file system that only its own processes see, and that ends with them."""

import os
import sys

UNSHARE = "unshare", "--user", "--map-root-user", "--mount"
MOUNT = 'mount -t tmpfs -o size=24m tmpfs "$0" && exec "$@"'

if __name__ == "__main__":
    directory = sys.argv[sys.argv.index("--data-dir") + 1]
    os.execvp(UNSHARE[0], [*UNSHARE, "sh", "-c", MOUNT, directory, sys.executable, "-m", "ringd", *sys.argv[1:]])
