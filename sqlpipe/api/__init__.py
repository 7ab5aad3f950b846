"""The Python API. It wires the parts together, and the command line is a layer over it.

Each module holds the methods of one job, in a class that `Project` inherits.
"""

from sqlpipe.api.alerts import Alerting
from sqlpipe.api.docs import Documenting
from sqlpipe.api.freshness import Freshening
from sqlpipe.api.history import Remembering
from sqlpipe.api.inspecting import Inspecting
from sqlpipe.api.nodes import Nodes
from sqlpipe.api.packages import Installing
from sqlpipe.api.previewing import Previewing
from sqlpipe.api.querying import Querying
from sqlpipe.api.running import Running
from sqlpipe.api.ticking import Ticking


class Project(
    Alerting,
    Documenting,
    Inspecting,
    Installing,
    Nodes,
    Previewing,
    Querying,
    Remembering,
    Running,
    Ticking,
    Freshening,
):
    """A project folder and one of its targets.

    Bad input raises `Refused`, with nothing run. A run that fails is returned, with its `status` and `error`.
    """
