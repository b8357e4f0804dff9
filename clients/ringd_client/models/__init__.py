"""The wire format as pydantic models, shared by the daemon and the client. Each module lists what it exports."""

from .buffers import *
from .commands import *
from .direction import *
from .events import *
from .fft import *
from .hashing import *
from .jobs import *
from .live import *
from .meshes import *
from .objects import *
from .places import *
from .responses import *
from .rooms import *
from .simulations import *
from .sofas import *
from .system import *
from .walls import *
