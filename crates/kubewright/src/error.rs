//! Errors as the user sees them: what failed, why, the end of a log, and what to do.

use std::fmt;

use kubewright_node::{Failure, LogTail};
use kubewright_plan::Refusal;

use crate::interaction::command_with;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Error(String);

/// Text from nodes and files must not steer the terminal.
pub(crate) fn printable(line: &str) -> String {
    line.replace(char::is_control, " ")
}

impl Error {
    pub(crate) fn new(what: impl fmt::Display) -> Self {
        let what = what.to_string();
        let (first, rest) = what.split_once('\n').unwrap_or((&what, ""));
        Self(format!("error: {}", printable(first))).indented("  ", rest)
    }

    /// Errors that are already laid out, one after the other.
    pub(crate) fn several(errors: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        Self(errors.into_iter().map(|error| error.to_string()).collect::<Vec<_>>().join("\n\n"))
    }

    /// Ends with the command that overrules all that can be overruled.
    fn refused(refusals: &[Refusal]) -> Self {
        let mut flags = Vec::new();
        for refusal in refusals {
            if let Refusal::Check { waiver, .. } = refusal {
                let flag = format!("--waive {waiver}");
                flags.extend((!flags.contains(&flag)).then_some(flag));
            }
        }
        let errors = refusals.iter().map(|refusal| Self::new(refusal).hint(refusal.hint()).0);
        let command = (!flags.is_empty()).then(|| {
            format!(
                "To overrule the checks that allow it, run `{}`",
                command_with(&flags.join(" "))
            )
        });
        Self::several(errors.chain(command))
    }

    fn indented(mut self, margin: &str, text: &str) -> Self {
        self.0.extend(text.lines().map(|line| format!("\n{margin}{}", printable(line))));
        self
    }

    pub(crate) fn because(self, cause: impl fmt::Display) -> Self {
        self.indented("  ", &cause.to_string())
    }

    pub(crate) fn hint(self, hint: impl fmt::Display) -> Self {
        self.indented("hint: ", &hint.to_string())
    }

    fn with_details_of(mut self, failure: &Failure, usual_hint: &str) -> Self {
        if let Some(LogTail { source, lines }) = &failure.log {
            self = self.because(format!("the end of the log of {source}:"));
            self = self.indented("  | ", &lines.join("\n"));
        }
        self.hint(failure.hint.as_deref().unwrap_or(usual_hint))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::new(&failure).with_details_of(&failure, "")
    }
}

impl From<kubewright_artifacts::Error> for Error {
    fn from(error: kubewright_artifacts::Error) -> Self {
        Failure::from(error).into()
    }
}

impl From<kubewright_store::Error> for Error {
    fn from(error: kubewright_store::Error) -> Self {
        Self::new(&error).hint(error.hint().unwrap_or_default())
    }
}

impl From<kubewright_engine::Error> for Error {
    fn from(error: kubewright_engine::Error) -> Self {
        use kubewright_engine::Error as Engine;
        let headline = Self::new(&error);
        match error {
            Engine::Refused(refusals) => Self::refused(&refusals),
            Engine::Observe(failure) | Engine::HookCheck { source: failure, .. } => {
                headline.because(&failure).with_details_of(&failure, "")
            }
            Engine::Step { source, .. } => headline.because(&source).with_details_of(
                &source,
                "mend the cause and run the command again; it resumes from here",
            ),
            Engine::NotApproved(_) => {
                headline.hint("run `kubewright apply` again, to see the new plan and approve it")
            }
            Engine::NotConverging(_) => {
                headline.hint("something else undoes it; `kubewright status` may show what")
            }
            Engine::UnsafePlan(_) => headline.hint("this is a bug in kubewright; please report it"),
            Engine::Interrupted => headline.hint("run the command again; it resumes from here"),
            Engine::Store(error) => error.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use kubewright_node::NodeName;
    use kubewright_plan::{Summary, Verb};

    use super::*;

    #[test]
    fn a_failed_step_shows_its_node_cause_log_and_hint_as_plain_text() {
        let log =
            LogTail { source: "kubelet".into(), lines: vec!["one".into(), "\x1b[2Jtwo".into()] };
        let error = Error::from(kubewright_engine::Error::Step {
            step: Box::new(Summary::of_node(Verb::Start, "worker", &NodeName::new("gpu-2"))),
            source: Failure::permanent("the kubelet keeps exiting").with_log(log),
        });
        assert_eq!(
            error.to_string(),
            "error: cannot start worker gpu-2\n  the kubelet keeps exiting\n  \
             the end of the log of kubelet:\n  | one\n  |  [2Jtwo\n\
             hint: mend the cause and run the command again; it resumes from here"
        );
    }
}
