//! Benchmarks of the agent layer.
