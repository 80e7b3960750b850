"""Every service."""

from autoiso.services.broker.service import Brokering
from autoiso.services.control.service import Control
from autoiso.services.desktop.service import Desktop
from autoiso.services.gpg_agent.service import GpgAgent
from autoiso.services.limits.service import Limits
from autoiso.services.network.service import OwnNetwork
from autoiso.services.service import Service
from autoiso.services.ssh_agent.service import SshAgent
from autoiso.services.tmux.service import Tmux
from autoiso.services.walls.service import Walls

# The network starts first, since others listen in it.
SERVICES: tuple[type[Service], ...] = (OwnNetwork, Limits, Control, SshAgent, GpgAgent, Brokering, Tmux, Desktop, Walls)
