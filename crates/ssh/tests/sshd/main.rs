//! The transport against OpenSSH's own server and agent, on loopback.

mod calls;
mod connections;
mod host_keys;
mod keys;
mod lab;
mod relay;
