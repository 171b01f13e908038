//! Reads bytes as one YAML document, within limits.

use std::collections::BTreeMap;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, ExternalMessageSource, Location, MessageFormatter,
    NonFiniteFloatPolicy, Spanned, UserMessageFormatter,
};

use crate::problem::{Position, may_hold_secret};
use crate::tree::{Content, Node, Parsed};
use crate::{Invalid, KeyPath, Problem};

/// The largest cluster file that is read.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// The most keys, values, lists and maps that a file may have once its aliases are expanded.
pub const MAX_YAML_NODES: usize = 100_000;
/// The most text that a file may have once its aliases are expanded.
pub const MAX_EXPANDED_BYTES: usize = 8 << 20;
/// The deepest nesting of lists and maps.
pub const MAX_DEPTH: usize = 32;

/// Gives the tree and any duplicate keys in it, or the one problem that stopped the reading.
pub(crate) fn read(bytes: &[u8]) -> Result<(Node, Vec<Problem>), Problem> {
    let source = decode(bytes)?;
    let error = match load(source, DuplicateKeyPolicy::Error) {
        Ok(root) => return Ok((root, Vec::new())),
        Err(error) => error,
    };
    // The library stops at the first duplicate. Reading past it finds the file's other mistakes.
    if matches!(error.original_error(), Error::DuplicateMappingKey { .. })
        && let Ok(root) = load(source, DuplicateKeyPolicy::PassThrough)
    {
        let mut duplicates = Vec::new();
        find_duplicates(&root, &KeyPath::default(), &mut duplicates);
        if !duplicates.is_empty() {
            return Ok((root, duplicates));
        }
    }
    let mut problem = explain(&error, source);
    // A secret's value may be on the line after its key.
    problem.line_holds_secret = near(source, problem.line).any(may_hold_secret);
    Err(problem)
}

fn decode(bytes: &[u8]) -> Result<&str, Problem> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Problem::in_file(
            Position::START,
            format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20),
            "check that this is the cluster file, and keep long contents in files that it names",
        ));
    }
    let source = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        let at = Position { line, column: 1 };
        let problem = Problem::in_file(at, "the file is not UTF-8 text", "save it as UTF-8");
        // Text that cannot be read cannot be searched for secrets either.
        Problem { line_holds_secret: true, ..problem }
    })?;
    Ok(source.trim_start_matches('\u{feff}'))
}

/// The documents of another tool's file, within our limits, with every value as the text that was typed.
pub fn read_as_typed(source: &str) -> Result<Vec<serde_json::Value>, Problem> {
    // Ansible has tags of its own.
    let documents = documents(source, DuplicateKeyPolicy::Error, false);
    let documents = documents.map_err(|error| explain(&error, source))?;
    Ok(documents.into_iter().map(|document| Node::new(document, source).as_typed()).collect())
}

fn documents(
    source: &str,
    duplicate_keys: DuplicateKeyPolicy,
    rejects_tags: bool,
) -> Result<Vec<Spanned<Parsed>>, Box<Error>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_YAML_NODES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_depth: MAX_DEPTH,
            // A long list of hosts may well use one anchor throughout.
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: duplicate_keys,
        emit_comments: false,
        // Helm and Kubernetes read `0644` in values and configuration as octal.
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        reject_unsupported_tags: rejects_tags,
        with_snippet: false,
    };
    // This call skips empty documents, so a last `---` with nothing after it does no harm.
    Ok(serde_saphyr::from_str_multiple_with_options(source, options)?)
}

fn load(source: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Node, Box<Error>> {
    let mut documents = documents(source, duplicate_keys, true)?.into_iter();
    match (documents.next(), documents.next()) {
        (None, _) => Ok(Node { at: Position::START, content: Content::Null }),
        (Some(only), None) => {
            let root = Node::new(only, source);
            let total_scalar_bytes = path_bytes(&root, 0);
            if total_scalar_bytes > MAX_EXPANDED_BYTES {
                let breach = BudgetBreach::ScalarBytes { total_scalar_bytes };
                return Err(Error::Budget { breach, location: Location::UNKNOWN }.into());
            }
            Ok(root)
        }
        (_, Some(second)) => {
            Err(Error::MultipleDocuments { hint: "", location: second.defined }.into())
        }
    }
}

/// The length of all key paths together. Each is copied later, so a huge key above many small ones
/// would multiply just as an alias does.
fn path_bytes(node: &Node, prefix: usize) -> usize {
    let below = match &node.content {
        Content::List(items) => {
            items.iter().map(|item| path_bytes(item, prefix)).fold(0, usize::saturating_add)
        }
        _ => node
            .entries()
            .iter()
            .map(|(key, child)| path_bytes(child, prefix + key.len()))
            .fold(0, usize::saturating_add),
    };
    prefix.saturating_add(below)
}

fn find_duplicates(node: &Node, path: &KeyPath, found: &mut Vec<Problem>) {
    if let Content::List(items) = &node.content {
        for (index, item) in items.iter().enumerate() {
            find_duplicates(item, &path.index(index), found);
        }
    }
    let mut seen = BTreeMap::new();
    for (key, child) in node.entries() {
        if let Some(earlier) = seen.insert(key, child.at.line) {
            let hint = format!("it is also on line {earlier}; merge the two, or remove one");
            let invalid = Invalid::new(format!("duplicate key `{key}`"), hint);
            found.push(Problem::new(child.at, path.key(key), invalid));
        }
        find_duplicates(child, &path.key(key), found);
    }
}

/// A line and the one above it.
fn near(source: &str, line: usize) -> impl Iterator<Item = &str> {
    source.lines().take(line).skip(line.saturating_sub(2))
}

fn first_tab(source: &str, from_line: usize) -> Option<Position> {
    (1..).zip(source.lines()).skip(from_line - 1).find_map(|(line, text)| {
        text.chars().position(|c| c == '\t').map(|index| Position { line, column: index + 1 })
    })
}

pub(crate) fn explain(error: &Error, source: &str) -> Problem {
    let mut at = error.location().map_or(Position::START, Position::from);
    let error = error.original_error();
    let syntax = match error {
        Error::ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(error) => Some(error.kind()),
            _ => None,
        },
        _ => None,
    };
    let (message, hint) = match (error, syntax) {
        (Error::Budget { breach: BudgetBreach::Depth { .. }, .. }, _)
        | (_, Some(ErrorKind::RecursionLimitExceeded)) => (
            format!("lists and maps are nested more than {MAX_DEPTH} deep"),
            "keep deeply nested contents in files that the cluster file names",
        ),
        (Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. }, _) => (
            format!(
                "with its aliases expanded, the file has more than {MAX_YAML_NODES} keys and \
                 values or {} MiB of text",
                MAX_EXPANDED_BYTES >> 20
            ),
            "use fewer aliases of aliases, and put what all nodes share in `nodeDefaults`",
        ),
        (Error::RecursiveReferencesRequireWeakTypes { .. }, _) => (
            "an alias is used inside its own anchor".into(),
            "move the shared part to a top-level key that starts with `x-`, and anchor it there",
        ),
        (Error::MultipleDocuments { .. }, _) => (
            "the file has more than one YAML document".into(),
            "a file describes one cluster: remove the `---` between the parts, or split the file",
        ),
        (Error::DuplicateMappingKey { .. }, _) => {
            ("duplicate key".into(), "merge the two, or remove one")
        }
        (Error::UnknownAnchor { .. }, _) => (
            "this alias has no anchor before it".into(),
            "define `&name` above its first use, or quote a value that starts with `*`",
        ),
        (Error::UnsupportedTag { .. }, _) => (
            "YAML tags are not supported".into(),
            "remove the tag, or quote a value that starts with `!`",
        ),
        (Error::Unexpected { .. } | Error::NullIntoString { .. }, _) => (
            "a key must be plain text".into(),
            "fill in any `{{ template }}`, and quote a value that starts with `{` or `[`",
        ),
        (
            _,
            Some(
                ErrorKind::TabNotAllowed
                | ErrorKind::TabInBlockIndentation
                | ErrorKind::TabInIndentation
                | ErrorKind::TabInPlainScalar,
            ),
        ) => {
            // The library may point at the value before the tab.
            at = first_tab(source, at.line).unwrap_or(at);
            ("YAML does not allow tabs for indentation".into(), "indent with spaces")
        }
        // The parser notices on the same line or the next, and cannot say why.
        (_, Some(_)) if near(source, at.line).any(|line| line.contains('\u{a0}')) => (
            "invalid YAML: this line or the one above has a no-break space".into(),
            "text copied from a web page often has them; type ordinary spaces instead",
        ),
        (_, syntax) => (
            match syntax {
                Some(kind) => format!("invalid YAML: {kind}"),
                None => format!("invalid YAML: {}", UserMessageFormatter.format_message(error)),
            },
            "check the indentation, brackets and quotes here and on the line above; \
             quote a value that holds `: ` or starts with a symbol",
        ),
    };
    Problem::in_file(at, message, hint)
}
