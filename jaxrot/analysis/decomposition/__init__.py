"""Leading eigenvalues and directions, of tables of any kind and size."""
