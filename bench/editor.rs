//! Benchmarks of the editor layer.
