"""What is built on `rotate`: components, factors, alignment, uncertainty and benchmarks."""
