"""A criterion as a program: tracing it, running it again, and reading it."""
