//! The command line.

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser as _};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use kubewright_hosts::Waiver;
use kubewright_node::Cpu;
use kubewright_plan::Extent;
use kubewright_spec::{ArtifactSource, ClusterName, Duration, ProviderKind};

/// Creates and runs upstream Kubernetes clusters from one file.
#[derive(Debug, Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub(crate) struct Arguments {
    /// The cluster file
    #[arg(short, long, global = true, default_value = "cluster.yaml")]
    #[arg(value_hint = ValueHint::FilePath)]
    pub(crate) file: PathBuf,
    #[command(subcommand)]
    pub(crate) command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 done, 1 any error, 2 changes under `plan \
                           --detailed-exitcode`, 3 `status` found the cluster unhealthy.";

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Write a short, commented cluster file
    Init(Init),
    /// Print a cluster file for the hosts in another tool's definition
    Import(Import),
    /// Check the cluster file, with no network and no credentials
    Validate(Reporting),
    /// Show what `apply` would do, and change nothing
    Plan(Plan),
    /// Make the cluster what the file says, or resume doing so
    Apply(Apply),
    /// Replace one node with a new machine, and change nothing else
    Replace(Replace),
    /// Take and list backups
    #[command(subcommand)]
    Backup(Backup),
    /// Put the cluster back to a backup, on the machines that it has or on new ones
    Restore(Restore),
    /// List and renew the control planes' certificates
    #[command(subcommand)]
    Certs(Certs),
    /// Show the health of the nodes, etcd and certificates, and any drift
    Status(Reporting),
    /// Show who can reach which machines on which ports
    Exposure(Exposure),
    /// Write one page for a reviewer: the topology, exposure, changes and health
    Report(Report),
    /// Print a kubeconfig with a new client certificate
    Kubeconfig(Kubeconfig),
    /// Open a shell on a node, or run a command there
    Ssh(Ssh),
    /// Print an OpenSSH config for the nodes
    SshConfig,
    /// Print an Ansible inventory of the nodes
    Inventory(Reporting),
    /// Print the cluster's id and addresses
    Output(Reporting),
    /// Write all that nodes need into one archive, for machines with no internet
    Bundle(Bundle),
    /// Remove the cluster and all that it owns
    Destroy(Destroy),
    /// Manage the age key that encrypts your clusters' secrets
    #[command(subcommand)]
    Key(Key),
    /// Look after the cluster's state
    #[command(subcommand)]
    State(State),
    /// Print the JSON Schema of the cluster file
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Clone, Copy, Args)]
pub(crate) struct Reporting {
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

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
pub(crate) struct Plan {
    /// Plan against an empty provider, with no credentials and no state
    #[arg(long, conflicts_with_all = ["out", "check_hooks", "refresh_images", "adopt"])]
    pub(crate) offline: bool,
    /// Save the plan, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Exit with 2 if the plan has changes
    #[arg(long)]
    pub(crate) detailed_exitcode: bool,
    /// Plan what `apply --until` would do
    #[arg(long, value_name = "POINT", conflicts_with = "out")]
    pub(crate) until: Option<Until>,
    #[command(flatten)]
    pub(crate) checks: Checks,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: PlanFormat,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum PlanFormat {
    Text,
    Json,
    Markdown,
}

#[derive(Debug, Args)]
pub(crate) struct Report {
    /// Where to write the page
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) out: PathBuf,
    /// Plan against an empty provider, with no credentials and no state
    #[arg(long, conflicts_with_all = ["check_hooks", "refresh_images", "adopt"])]
    pub(crate) offline: bool,
    #[command(flatten)]
    pub(crate) checks: Checks,
}

#[derive(Debug, Args)]
pub(crate) struct Exposure {
    /// Analyse the planned resources, with no credentials and no state
    #[arg(long)]
    pub(crate) offline: bool,
    /// Follow one connection from `internet`, an address, a range, a node, a pool or a role
    #[arg(long, value_name = "SOURCE", requires = "to")]
    pub(crate) from: Option<String>,
    /// Where it goes. The port is TCP's unless `/udp` follows
    #[arg(long, value_name = "NODE:PORT", requires = "from")]
    pub(crate) to: Option<String>,
    #[command(flatten)]
    pub(crate) reporting: Reporting,
}

#[derive(Debug, Clone, Args)]
pub(crate) struct Checks {
    /// Overrule one check, as CHECK or CHECK:HOST. A refusal prints the name
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    pub(crate) waive: Vec<Waiver>,
    /// Look for drift on the nodes, with Ansible's check mode
    #[arg(long)]
    pub(crate) check_hooks: bool,
    /// Look for newer machine images than the state pins. Machines with an older one are replaced
    #[arg(long)]
    pub(crate) refresh_images: bool,
    #[command(flatten)]
    pub(crate) adoption: Adoption,
}

#[derive(Debug, Clone, Args)]
pub(crate) struct Adoption {
    /// After a lost reply, take this candidate as the cluster's, or `none` of them. A refusal lists them
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub(crate) adopt: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Apply {
    /// Do what this saved plan says without asking, or refuse if it is stale
    #[arg(long, value_name = "FILE")]
    pub(crate) plan: Option<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Let `--yes` cover the deletion of machines
    #[arg(long)]
    pub(crate) allow_destroy: bool,
    /// Stop early
    #[arg(long, value_name = "POINT")]
    pub(crate) until: Option<Until>,
    #[command(flatten)]
    pub(crate) checks: Checks,
    #[command(flatten)]
    pub(crate) reporting: Reporting,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Until {
    /// When the provider's resources exist, with no contact with a node
    Infrastructure,
}

pub(crate) fn extent(until: Option<Until>) -> Extent {
    until.map_or(Extent::Cluster, |Until::Infrastructure| Extent::Infrastructure)
}

/// What every command takes that asks before it changes the cluster.
#[derive(Debug, Args)]
pub(crate) struct Consent {
    /// Do not ask
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Overrule one check, as CHECK or CHECK:HOST. A refusal prints the name
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    pub(crate) waive: Vec<Waiver>,
    #[command(flatten)]
    pub(crate) reporting: Reporting,
}

#[derive(Debug, Args)]
pub(crate) struct Replace {
    /// The node's name
    pub(crate) node: String,
    /// Its machine no longer answers, and you vouch that it never will
    #[arg(long)]
    pub(crate) gone: bool,
    /// `--yes` covers the named node's machine with or without this
    #[arg(long, hide = true)]
    pub(crate) allow_destroy: bool,
    #[command(flatten)]
    pub(crate) consent: Consent,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Backup {
    /// Take a backup to `backup.url` now
    Create(Reporting),
    /// List the backups, and the snapshots that were taken before risky steps
    List {
        #[command(flatten)]
        origin: Origin,
        #[command(flatten)]
        reporting: Reporting,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Origin {
    /// Where the backups are: `s3://bucket/prefix`, or a folder on this machine [default: `backup.url`]
    #[arg(long, value_name = "URL", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) from: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Restore {
    /// The backup's name, or `latest`
    pub(crate) name: String,
    #[command(flatten)]
    pub(crate) origin: Origin,
    /// Machines that no longer answer, and that you vouch never will
    #[arg(long, value_name = "NODE", value_delimiter = ',')]
    pub(crate) gone: Vec<String>,
    /// Let `--yes` cover the deletion of machines that the file no longer has
    #[arg(long)]
    pub(crate) allow_destroy: bool,
    #[command(flatten)]
    pub(crate) consent: Consent,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Certs {
    /// Show when each certificate expires
    List(Reporting),
    /// Renew the leaf certificates, one control plane at a time, even with the API down
    Renew(Consent),
}

#[derive(Debug, Args)]
pub(crate) struct Recover {
    /// Take it from this backup, or `latest` [default: from a control plane]
    pub(crate) backup: Option<String>,
    #[command(flatten)]
    pub(crate) origin: Origin,
    /// Overrule one check, as CHECK or CHECK:HOST. A refusal prints the name
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    pub(crate) waive: Vec<Waiver>,
}

#[derive(Debug, Args)]
pub(crate) struct Kubeconfig {
    /// The user's name in Kubernetes [default: an administrator]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub(crate) user: Option<String>,
    /// The user's group [default: none, so only the user's own role bindings count]
    #[arg(long, requires = "user", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) group: Option<String>,
    /// How long the certificate is valid. It cannot be revoked
    #[arg(long, value_name = "DURATION", default_value = "365d")]
    pub(crate) ttl: Duration,
    #[command(flatten)]
    pub(crate) reporting: Reporting,
}

#[derive(Debug, Args)]
pub(crate) struct Ssh {
    /// The node's name
    pub(crate) node: String,
    /// A line for the node's shell, or a program and its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub(crate) command: Vec<String>,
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

#[derive(Debug, Args)]
pub(crate) struct Destroy {
    /// Delete this cluster's backups too
    #[arg(long)]
    pub(crate) delete_backups: bool,
    /// Delete the cloud volumes of its workloads too
    #[arg(long)]
    pub(crate) delete_volumes: bool,
    #[command(flatten)]
    pub(crate) adoption: Adoption,
    #[command(flatten)]
    pub(crate) consent: Consent,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Key {
    /// Make a key, unless you have one, and print its public half
    Generate(Reporting),
    /// Print your key's public half
    Show(Reporting),
}

#[derive(Debug, Subcommand)]
pub(crate) enum State {
    /// Clear the lock of a command that was killed. A command that still runs keeps it
    Unlock,
    /// Rebuild lost state from a control plane or a backup
    Recover(Recover),
}
