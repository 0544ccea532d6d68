//! A program on a pty, seen through a real emulator.
