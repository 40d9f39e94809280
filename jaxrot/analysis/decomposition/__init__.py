"""Leading eigenvalues and directions of tables, of given matrices, and of what is too large for those."""
