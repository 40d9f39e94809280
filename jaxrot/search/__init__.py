"""All that is done to one matrix: the problem, the starts, the tally and the result."""
