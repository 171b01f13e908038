//! Questions to the user, and their Ctrl-C.

use std::io::{IsTerminal as _, Write as _};
use std::path::Path;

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
    if agrees(question, stop).await? {
        Ok(())
    } else {
        Err(Error::new("you did not agree; nothing was changed"))
    }
}

async fn agrees(question: &str, stop: &CancellationToken) -> std::io::Result<bool> {
    write!(std::io::stderr(), "{question} [y/N] ")?;
    let (mut input, mut answer) = (BufReader::new(tokio::io::stdin()), String::new());
    stop.run_until_cancelled(input.read_line(&mut answer)).await.transpose()?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Takes the name, the address and the fingerprint of each. `--yes` is no answer to this.
pub(crate) async fn confirm_host_keys(hosts: Vec<[String; 3]>, stop: CancellationToken) -> bool {
    if !std::io::stdin().is_terminal() {
        return false;
    }
    let rows = hosts.into_iter().map(|[name, address, key]| [format!("  {name}"), address, key]);
    show::note(format_args!("These host keys are not known yet:\n{}", show::table(rows)));
    agrees("Are they the keys of your machines?", &stop).await.unwrap_or(false)
}

pub(crate) fn ask_passphrase(key: &Path) -> Option<String> {
    let terminal = console::Term::stderr();
    if !terminal.is_term() {
        return None;
    }
    terminal.write_str(&format!("Passphrase for {}: ", key.display())).ok()?;
    terminal.read_secure_line().ok()
}
