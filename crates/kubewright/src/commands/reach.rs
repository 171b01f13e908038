//! `ssh`, `ssh-config` and `inventory`: the ways to the nodes.

use std::io::IsTerminal as _;
use std::os::unix::process::CommandExt as _;
use std::process::Command;

use kubewright_engine::Provider as _;
use kubewright_hooks::Directory;
use kubewright_node::NodeName;
use kubewright_plan::Record;

use crate::args::{Reporting, Ssh};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{self, Connection, with_provider};
use crate::show;

async fn directory(project: &Project) -> Result<Directory> {
    let record = &project.record().await?;
    routes(&providers::connect(project).await?, record).await
}

async fn routes(connection: &Connection, record: &Record) -> Result<Directory> {
    with_provider!(connection, |provider| async {
        // The state knows existing machines. A cloud has to be asked for its own.
        if record.hosts.is_empty() {
            provider.observe(Some(record)).await?;
        }
        Ok(provider.directory(record)?)
    })
}

pub(super) async fn ssh_config(project: &Project) -> Result<()> {
    show::data(&directory(project).await?.ssh_config()?)
}

pub(super) async fn inventory(project: &Project, reporting: Reporting) -> Result<()> {
    show::report(reporting, &directory(project).await?.inventory()?, show::to_yaml)
}

/// Becomes OpenSSH, or `docker exec`, so the terminal and the exit status are theirs.
pub(super) async fn ssh(project: &Project, options: &Ssh) -> Result<()> {
    let record = &project.record().await?;
    let name = NodeName::new(&options.node);
    let no_such_node = || {
        Error::new(format!("the cluster {} has no node {name}", record.name))
            .hint("`kubewright output` lists its nodes")
    };
    // One word is a line for the node's shell. Several reach the program as they are.
    let line = match options.command.as_slice() {
        [] => None,
        [line] => Some(line.clone()),
        words => Some(shlex::try_join(words.iter().map(String::as_str)).map_err(Error::new)?),
    };
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();

    let connection = providers::connect(project).await?;
    let mut command = if let Connection::Local(local) = &connection {
        local.observe(Some(record)).await?;
        let container = local.container(&name).ok_or_else(no_such_node)?;
        let mut docker = Command::new("docker");
        docker.args(["exec", "--interactive"]).args(has_terminal.then_some("--tty"));
        docker.args([&container, "bash"]).args(line.iter().flat_map(|line| ["-c", line]));
        docker
    } else {
        let directory = routes(&connection, record).await?;
        let node =
            directory.nodes.iter().find(|node| node.name == name).ok_or_else(no_such_node)?;
        let mut ssh = Command::new("ssh");
        ssh.args(has_terminal.then_some("-t")).args(directory.ssh_arguments(node)?).args(line);
        ssh
    };
    let error = command.exec();
    let program = command.get_program().display();
    Err(Error::new(format!("cannot start `{program}`: {error}"))
        .hint("install it; only this command needs it"))
}
