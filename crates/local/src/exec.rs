//! Runs a program in a node's container.

use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use bollard::query_parameters::LogsOptions;
use futures::TryStreamExt as _;
use kubewright_engine::Output;
use kubewright_node::{Failure, LogTail, with_causes};
use tokio::io::{AsyncRead, BufReader};

use crate::Local;
use crate::docker::{failed_read, status};

/// Docker may close a program's output a moment before it notes its exit.
const EXIT_POLL: Duration = Duration::from_millis(10);
const CHUNK: usize = 256 << 10;

impl Local {
    pub(crate) async fn run_in(
        &self,
        container: &str,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        let config = ExecConfig {
            cmd: Some(command.iter().copied().map(str::to_owned).collect()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let exec = match self.docker.create_exec(container, config).await {
            Ok(exec) => exec.id,
            Err(error) if matches!(status(&error), Some(404 | 409)) => {
                return Err(Failure::outcome_unknown("its container is not running")
                    .with_log(self.console(container).await));
            }
            Err(error) => return Err(failed_read(&error)),
        };
        self.attach(&exec, input)
            .await
            .map_err(|error| Failure::outcome_unknown(with_causes(&error)))
    }

    async fn attach(&self, exec: &str, input: impl AsyncRead + Unpin) -> Result<Output, Error> {
        let mut result = Output::default();
        if let StartExecResults::Attached { mut output, input: mut stdin } =
            self.docker.start_exec(exec, None).await?
        {
            let feed = async {
                // A program that ends early takes no input; its exit status says why.
                let _ =
                    tokio::io::copy_buf(&mut BufReader::with_capacity(CHUNK, input), &mut stdin)
                        .await;
                std::future::pending::<()>().await;
            };
            let drain = async {
                while let Some(chunk) = output.try_next().await? {
                    match chunk {
                        LogOutput::StdErr { message } => result.stderr.extend(message),
                        other => result.stdout.extend(other.into_bytes()),
                    }
                }
                Ok::<(), Error>(())
            };
            tokio::select! {
                drained = drain => drained?,
                () = feed => {}
            }
        }
        loop {
            let state = self.docker.inspect_exec(exec).await?;
            if let Some(status) = state.exit_code.filter(|_| state.running != Some(true)) {
                return Ok(Output { status, ..result });
            }
            tokio::time::sleep(EXIT_POLL).await;
        }
    }

    async fn console(&self, container: &str) -> LogTail {
        let options =
            LogsOptions { stdout: true, stderr: true, tail: "15".to_owned(), ..Default::default() };
        let text: String = (self
            .docker
            .logs(container, Some(options))
            .map_ok(|chunk| chunk.to_string())
            .try_collect()
            .await)
            .unwrap_or_default();
        LogTail { source: "container".to_owned(), lines: text.lines().map(str::to_owned).collect() }
    }
}
