//! Questions to the user, and their Ctrl-C.

use std::io::{IsTerminal as _, Write as _};

use tokio::io::{AsyncBufReadExt as _, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::{Exit, show};

/// The first SIGINT or SIGTERM cancels the token. The second ends the process, which is safe too.
pub(crate) fn stop_on_signal() -> Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if token.is_cancelled() {
                show::note(Error::from(kubewright_engine::Error::Interrupted));
                std::process::exit(Exit::Error as i32);
            }
            token.cancel();
        }
    });
    Ok(stop)
}

/// This very command with more flags, ready to paste.
pub(crate) fn command_with(flags: &str) -> String {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> = words.collect();
    let typed = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    format!("kubewright {typed} {flags}")
}

/// Goes on only for a yes. `flags` are those that would have answered in advance.
pub(crate) async fn confirm(question: &str, flags: &str, stop: &CancellationToken) -> Result<()> {
    if !std::io::stdin().is_terminal() {
        return Err(Error::new("there is no terminal to ask on; nothing was changed")
            .hint(format!("to agree in advance, run `{}`", command_with(flags))));
    }
    write!(std::io::stderr(), "{question} [y/N] ")?;
    let (mut input, mut answer) = (BufReader::new(tokio::io::stdin()), String::new());
    stop.run_until_cancelled(input.read_line(&mut answer)).await.transpose()?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new("you did not agree; nothing was changed")),
    }
}
