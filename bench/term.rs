//! Benchmarks of the term layer.
