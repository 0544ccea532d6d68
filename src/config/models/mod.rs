//! Models and credentials.
