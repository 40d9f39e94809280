"""One huge matrix on the CPU: NumPy runs the solver, and compiled code passes over the rows."""

from jaxrot.backends.huge.driver import run, suits

__all__ = ["run", "suits"]
