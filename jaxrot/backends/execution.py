"""Where and how a job runs, which does not change its result."""

from pathlib import Path
from typing import Any, NamedTuple

from jaxrot.backends import Backend, Lanes, Loops, placement
from jaxrot.backends.batch import Job


class Execution(NamedTuple):
    """What is None is chosen for each job."""

    backend: Backend | None = None
    devices: tuple[Any, ...] | None = None
    folder: Path | None = None
    progress: bool = False
    follow_up: bool = False  # then an accelerator that was named may be used, but need not be

    def nearby(self) -> Execution:
        """For a part of the work, which stays in this process and its memory."""
        devices = self.devices and placement.local(self.devices)
        return self._replace(devices=devices, folder=None, follow_up=True)

    def for_job(self, job: Job) -> Execution:
        """A few retries are not worth compiling for an accelerator again."""
        optional = self.follow_up and self.devices and self.devices[0].platform != "cpu"
        if optional and not placement.repays_accelerator(job):
            return self._replace(backend=None, devices=(placement.host(),))
        return self

    def backend_on(self, device: Any) -> Backend:
        return self.backend or (Loops() if device.platform == "cpu" else Lanes())
