"""Solvers side by side, and matrices to try them on."""
