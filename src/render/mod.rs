//! Content to styled lines.
