//! Benchmarks of the render layer.
