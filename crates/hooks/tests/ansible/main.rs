//! Real OpenSSH and Ansible, against servers on loopback.

mod bench;
mod exports;
mod playbooks;
