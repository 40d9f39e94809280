"""Where and how a job runs, which does not change its result."""

from pathlib import Path
from typing import Any, NamedTuple

from jaxrot.backends import Backend, Lanes, Loops


class Execution(NamedTuple):
    """What is None is chosen for each job."""

    backend: Backend | None = None
    devices: tuple[Any, ...] | None = None
    folder: Path | None = None
    progress: bool = False

    def backend_on(self, device: Any) -> Backend:
        return self.backend or (Loops() if device.platform == "cpu" else Lanes())
