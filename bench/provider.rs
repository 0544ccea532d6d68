//! Benchmarks of the provider layer.
