//! Runs the node's programs, never through a shell.

use std::io::Write as _;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context as _, Result};
use kubewright_node::Failure;
use tokio::process::Command;

use crate::logs;

pub(crate) struct Output {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// On Red Hat's systems, sudo leaves /usr/local out.
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub(crate) fn has_program(name: &str) -> bool {
    std::env::split_paths(PATH).any(|folder| folder.join(name).is_file())
}

/// A command that dies with the call that started it.
pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", PATH);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub(crate) async fn run(program: &str, arguments: &[&str]) -> Result<Output> {
    let mut command = command(program);
    command.args(arguments);
    finish(command).await
}

/// The last argument is the path of a temporary file that holds `text`.
pub(crate) async fn run_on_file(program: &str, arguments: &[&str], text: &str) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(text.as_bytes())?;
    let mut command = command(program);
    command.args(arguments).arg(file.path());
    finish(command).await.map(drop)
}

/// Fails with the end of the program's output unless it exits with 0.
pub(crate) async fn finish(mut command: Command) -> Result<Output> {
    let program = Path::new(command.as_std().get_program()).file_name().unwrap_or_default();
    let program = &program.to_string_lossy().into_owned();
    let child = command.spawn().with_context(|| format!("cannot start {program}"))?;
    let ended = child.wait_with_output().await?;
    let output = Output {
        stdout: String::from_utf8_lossy(&ended.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&ended.stderr).into_owned(),
    };
    if ended.status.success() {
        return Ok(output);
    }
    let arguments = command.as_std().get_args().map(|argument| argument.to_string_lossy());
    let verbs = arguments.take_while(|argument| !argument.starts_with('-'));
    let name = std::iter::once(program.into()).chain(verbs).collect::<Vec<_>>().join(" ");
    let log = logs::tail(program, output.stdout.lines().chain(output.stderr.lines()));
    Err(Failure::permanent(format!("`{name}` failed ({})", ended.status)).with_log(log).into())
}

pub(crate) async fn systemctl(arguments: &[&str]) -> Result<Output> {
    run("systemctl", arguments).await
}

/// In the namespace of Kubernetes.
pub(crate) async fn ctr(arguments: &[&str]) -> Result<Output> {
    let mut command = command("ctr");
    command.args(arguments).env("CONTAINERD_NAMESPACE", "k8s.io");
    finish(command).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failure_carries_the_end_of_the_output() {
        let error = run("sh", &["-c", "seq 100; echo why >&2; exit 3"]).await.err().unwrap();
        let failure: Failure = error.downcast().unwrap();
        assert_eq!(failure.cause, "`sh` failed (exit status: 3)");
        let lines = failure.log.unwrap().lines;
        assert_eq!(lines[lines.len() - 2..], ["100", "why"]);
        assert!(lines.len() <= 15);
    }
}
