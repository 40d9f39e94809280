"""From one climb to many matrices: staging, the search over starts, and the back ends."""
