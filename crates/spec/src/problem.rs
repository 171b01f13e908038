//! A mistake in the cluster file, and how it is shown.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use crate::{Invalid, KeyPath, suggest};

/// A line with one of these words may hold a secret, even in a file too broken to parse.
const SECRET_WORDS: [&str; 6] =
    ["password", "token", "secret", "credential", "accesskey", "privatekey"];

/// A place in the file. Lines and columns count from 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };
}

/// Something wrong with a cluster file: where it is, what it is, and what to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// Empty when the problem is with the file as a whole.
    pub key: KeyPath,
    pub message: String,
    pub hint: String,
    #[serde(skip)]
    pub(crate) line_holds_secret: bool,
}

impl Problem {
    pub(crate) fn new(at: Position, key: KeyPath, invalid: Invalid) -> Self {
        let Invalid { message, hint } = invalid;
        Self { line: at.line, column: at.column, key, message, hint, line_holds_secret: false }
    }

    pub(crate) fn in_file(
        at: Position,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(at, KeyPath::default(), Invalid::new(message, hint))
    }

    /// Plain text that starts with `error: `, quotes the line unless it may hold a secret, and ends
    /// with a `hint: ` line. There is no newline at the end.
    pub fn render(&self, file_name: &str, source: &[u8]) -> String {
        let source = String::from_utf8_lossy(source);
        let line = source.trim_start_matches('\u{feff}').lines().nth(self.line.saturating_sub(1));
        let quoted = line
            .filter(|line| !self.line_holds_secret && !may_hold_secret(line))
            .and_then(|line| Some((line, word_at(line, self.column)?)));

        let title = Level::ERROR.primary_title(&self.message);
        let key = self.key.to_string();
        let report = if let Some((line, word)) = quoted {
            let mark = AnnotationKind::Primary.span(word).label((!key.is_empty()).then_some(&*key));
            title.element(
                Snippet::source(line).line_start(self.line).path(file_name).annotation(mark),
            )
        } else {
            title.element(Origin::path(file_name).line(self.line).char_column(self.column))
        };
        // A hint may repeat the user's text, which must not steer the terminal or add lines.
        let hint = self.hint.replace(char::is_control, " ");
        format!("{}\nhint: {hint}", Renderer::plain().render(&[report]))
    }
}

pub(crate) fn may_hold_secret(line: &str) -> bool {
    let folded = suggest::fold(line);
    // The second test finds a login inside a URL.
    SECRET_WORDS.iter().any(|word| folded.contains(word))
        || (line.contains("://") && line.contains('@'))
}

/// The bytes of the key or value that starts at `column`.
fn word_at(line: &str, column: usize) -> Option<std::ops::Range<usize>> {
    let (start, first) = line.char_indices().nth(column.checked_sub(1)?)?;
    let word = line[start..].split([' ', ',', ']', '}']).next()?.trim_end_matches(':');
    Some(start..start + word.len().max(first.len_utf8()))
}
