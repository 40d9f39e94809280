"""How the loops run on one CPU: as single kernels, on threads, and with pauses."""
