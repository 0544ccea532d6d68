//! Benchmarks of the config layer.
