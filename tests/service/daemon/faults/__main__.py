import os

from ringd import cli
from ringd.daemon import server_process, supervisor
from tests.service.daemon.faults import VARIABLE, Faults

if Faults(os.environ[VARIABLE]).strikes("short_timeouts"):
    supervisor.STALLED_AFTER, supervisor.HUNG_AFTER = 2, 6
server_process.MODULE = f"{__package__}.server"
cli.main()
