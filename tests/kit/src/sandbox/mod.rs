//! A throw-away home and project for the real binary.
