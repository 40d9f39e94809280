"""From tables of data to correlations and covariances."""
