"""Where and how a job runs, which does not change its result."""

from pathlib import Path
from typing import Any, NamedTuple

from jaxrot.backends import Backend, Lanes, Loops
from jaxrot.backends.placement import local


class Execution(NamedTuple):
    """What is None is chosen for each job."""

    backend: Backend | None = None
    devices: tuple[Any, ...] | None = None
    folder: Path | None = None
    progress: bool = False

    def nearby(self) -> "Execution":
        """For a part of the work, which stays in this process and its memory."""
        return self._replace(devices=self.devices and local(self.devices), folder=None)

    def backend_on(self, device: Any) -> Backend:
        return self.backend or (Loops() if device.platform == "cpu" else Lanes())
