import os

from ringd import child, cli, supervisor

from . import VARIABLE, Faults

if Faults(os.environ[VARIABLE]).strikes("impatience"):
    supervisor.STALLED_AFTER, supervisor.WEDGED_AFTER = 2, 6
child.MODULE = f"{__package__}.server"
cli.main()
