"""`rotate`, its result, and the boundary between users' values and the back ends."""
