//! The commands that come before a cluster: its file, its bundle and the user's key.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use clap::{Args, Subcommand, ValueEnum, ValueHint};
use kubewright_node::Cpu;
use kubewright_spec::{ArtifactSource, ClusterName, ProviderKind};

use super::Reporting;

#[derive(Debug, Args)]
pub(crate) struct Init {
    /// Where the cluster runs
    #[arg(long, value_parser = PossibleValuesParser::new(ProviderKind::ALL.map(ProviderKind::as_str))
        .try_map(|name| name.parse::<ProviderKind>()))]
    pub(crate) provider: ProviderKind,
    /// The cluster's name
    #[arg(default_value = "demo")]
    pub(crate) name: ClusterName,
}

#[derive(Debug, Args)]
pub(crate) struct Import {
    /// The tool that the definition is for
    pub(crate) tool: Tool,
    /// Its file
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) definition: PathBuf,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Tool {
    /// A cluster.yml
    Rke,
    /// An inventory, in INI or YAML
    Kubespray,
    /// A k0sctl.yaml
    K0sctl,
    /// A state, or what `terraform show -json` prints
    Terraform,
}

#[derive(Debug, Args)]
pub(crate) struct Bundle {
    /// Where to write it [default: `artifacts.bundle`, else kubewright-bundle.tar]
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Where the software comes from [default: `artifacts.source`]
    #[arg(long, value_parser = PossibleValuesParser::new(["upstream", "packages"])
        .map(|name| if name == "packages" { ArtifactSource::Packages } else { ArtifactSource::Upstream }))]
    pub(crate) source: Option<ArtifactSource>,
    /// The CPUs of the nodes
    #[arg(long, value_delimiter = ',', default_value = "amd64")]
    #[arg(value_parser = PossibleValuesParser::new(Cpu::ALL.map(Cpu::as_str))
        .map(|name| if name == Cpu::Arm64.as_str() { Cpu::Arm64 } else { Cpu::Amd64 }))]
    pub(crate) arch: Vec<Cpu>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Key {
    /// Make a key, and print its public half; it fails if you have one
    Generate(Reporting),
    /// Print your key's public half
    Show(Reporting),
}
