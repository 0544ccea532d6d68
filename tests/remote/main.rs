//! Bad links, dropped connections, odd terminals and bare machines.

mod bare;
mod detach;
mod multiplexers;
mod pacing;
mod plain;
mod ssh;
