//! What differs between Debian's family of systems and Red Hat's.

use anyhow::{Result, bail};
use kubewright_node::{Failure, HostKind};

use crate::process::{self, has_program};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Debian,
    RedHat,
}

impl Family {
    pub(super) fn of_this_machine() -> Result<Self> {
        if has_program("apt-get") {
            Ok(Self::Debian)
        } else if has_program("dnf") {
            Ok(Self::RedHat)
        } else {
            bail!("the machine has neither apt-get nor dnf")
        }
    }

    pub(super) fn certificate_folder(self) -> &'static str {
        match self {
            Self::Debian => "/usr/local/share/ca-certificates",
            Self::RedHat => "/etc/pki/ca-trust/source/anchors",
        }
    }

    fn certificate_tool(self) -> &'static str {
        match self {
            Self::Debian => "update-ca-certificates",
            Self::RedHat => "update-ca-trust",
        }
    }

    /// Where the tool is missing, its package runs it when it is installed.
    pub(super) async fn refresh_certificates(self) -> Result<()> {
        if has_program(self.certificate_tool()) {
            process::run(self.certificate_tool(), &[]).await?;
        }
        Ok(())
    }

    fn missing(self, host: HostKind, has: impl Fn(&str) -> bool) -> Vec<&'static str> {
        let by_family = |debian, red_hat| if self == Self::Debian { debian } else { red_hat };
        let needed = [
            ("iptables", by_family("iptables", "iptables-nft")),
            ("mount", by_family("mount", "util-linux")),
            (self.certificate_tool(), "ca-certificates"),
        ];
        let modules = (host == HostKind::Machine).then_some(("modprobe", "kmod"));
        let absent = needed.into_iter().chain(modules).filter(|(program, _)| !has(program));
        absent.map(|(_, package)| package).collect()
    }

    /// A machine that has all of them needs no package server.
    pub(super) async fn install_missing(
        self,
        host: HostKind,
        proxy: &[(&str, String)],
    ) -> Result<()> {
        let packages = self.missing(host, has_program);
        if packages.is_empty() {
            return Ok(());
        }
        let run = async |program, words: &[&str], packages: &[&str]| {
            let mut command = process::command(program);
            command.args(words).args(packages).envs(proxy.iter().cloned());
            // A package manager that is killed halfway leaves its database in need of repair.
            command.env("DEBIAN_FRONTEND", "noninteractive").kill_on_drop(false);
            process::finish(command).await
        };
        let installed = match self {
            Self::Debian => {
                // One dead source fails the update; the installation shows whether it mattered.
                let _ = run("apt-get", &["update"], &[]).await;
                let wait = "-oDPkg::Lock::Timeout=300";
                run("apt-get", &["install", "-y", "--no-install-recommends", wait], &packages).await
            }
            Self::RedHat => run("dnf", &["install", "-y"], &packages).await,
        };
        let Err(error) = installed else { return Ok(()) };
        let failure: Failure = error.downcast()?;
        let cause = format!("cannot install the system's packages {}", packages.join(", "));
        let hint = "let the machine reach its package server, or install them beforehand";
        Err(Failure { cause, ..failure }.with_hint(hint).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_missing_is_installed_under_the_familys_name() {
        let has = |program: &str| !["iptables", "modprobe"].contains(&program);
        assert_eq!(Family::Debian.missing(HostKind::Container, has), ["iptables"]);
        assert_eq!(Family::RedHat.missing(HostKind::Machine, has), ["iptables-nft", "kmod"]);
    }
}
