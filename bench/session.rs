//! Benchmarks of the session layer.
