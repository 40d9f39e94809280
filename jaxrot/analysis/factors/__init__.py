"""The common factor model: how many factors, their extraction, and their fit."""
