//! The lab's Outscale API, where machines never boot.

mod emulator;
