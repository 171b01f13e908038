//! Finds the agent, and checks that the nodes can run it.

use kubewright_engine::AgentBinary;
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object as _};

use crate::error::{Error, Result};

/// What a provider's nodes run, beside Linux.
pub(crate) struct Platform {
    pub(crate) cpu: Architecture,
    pub(crate) glibc: (u32, u32),
}

pub(crate) fn beside_command(nodes: &Platform) -> Result<AgentBinary> {
    let path = std::env::current_exe()?.with_file_name("kubewright-agent");
    let bytes = fs_err::read(&path).map_err(|error| {
        Error::new("cannot read the node agent")
            .because(error)
            .hint("keep kubewright-agent in the same folder as kubewright")
    })?;
    check(&bytes, nodes).map_err(|cause| {
        Error::new(format!("the nodes cannot run {}", path.display()))
            .because(cause)
            .hint("put a static Linux build there; `cargo xtask build` makes one")
    })?;
    Ok(AgentBinary::new(bytes))
}

fn check(bytes: &[u8], nodes: &Platform) -> Result<(), String> {
    let not_linux = |_| "it is not a 64-bit Linux program".to_owned();
    let program = ElfFile64::<Endianness>::parse(bytes).map_err(not_linux)?;
    if program.architecture() != nodes.cpu {
        return Err(format!(
            "it is for {:?}, and they are {:?}",
            program.architecture(),
            nodes.cpu
        ));
    }
    match newest_glibc(&program).map_err(not_linux)? {
        Some(needed @ (major, minor)) if needed > nodes.glibc => {
            let (their_major, their_minor) = nodes.glibc;
            Err(format!(
                "it needs glibc {major}.{minor}, and they have {their_major}.{their_minor}"
            ))
        }
        _ => Ok(()),
    }
}

/// Absent for a static program.
fn newest_glibc(program: &ElfFile64<'_>) -> object::Result<Option<(u32, u32)>> {
    let (endian, data, sections) = (program.endian(), program.data(), program.elf_section_table());
    let Some((mut libraries, link)) = sections.gnu_verneed(endian, data)? else { return Ok(None) };
    let strings = sections.strings(endian, data, link)?;
    let mut newest = None;
    while let Some((_, mut versions)) = libraries.next()? {
        while let Some(version) = versions.next()? {
            newest = newest.max(glibc_version(version.name(endian, strings)?));
        }
    }
    Ok(newest)
}

fn glibc_version(symbol_version: &[u8]) -> Option<(u32, u32)> {
    let mut numbers = str::from_utf8(symbol_version).ok()?.strip_prefix("GLIBC_")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_refused_for_its_format_its_cpu_or_its_glibc() {
        let program = fs_err::read(std::env::current_exe().unwrap()).unwrap();
        let cpu = ElfFile64::<Endianness>::parse(&*program).unwrap().architecture();
        let on = |cpu, glibc| check(&program, &Platform { cpu, glibc });
        assert_eq!(on(cpu, (9, 0)), Ok(()));
        assert!(on(cpu, (2, 3)).unwrap_err().ends_with("and they have 2.3"));
        assert!(on(Architecture::S390x, (9, 0)).unwrap_err().ends_with("and they are S390x"));
        assert_eq!(
            check(b"#!/bin/sh", &Platform { cpu, glibc: (9, 0) }).unwrap_err(),
            "it is not a 64-bit Linux program"
        );
    }
}
