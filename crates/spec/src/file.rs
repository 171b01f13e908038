//! From bytes to a checked cluster file.

use crate::conform::conform;
use crate::problem::Position;
use crate::schema::{TYPES, properties};
use crate::tree::{Content, Node};
use crate::{FILE_VERSION, Invalid, KeyPath, Problem, Spec, checks, suggest, yaml};

/// A valid cluster file, which still knows where each of its keys is.
#[derive(Debug, Clone)]
pub struct ClusterFile {
    pub spec: Spec,
    root: Node,
    keys: Vec<KeyPath>,
}

impl ClusterFile {
    /// Every key that the file sets, in file order and after anchors and merge keys; a section
    /// comes before the keys inside it. Top-level `x-` keys and keys with no value are left out,
    /// but the provider's name is always there. A list's items are not keys.
    pub fn keys(&self) -> &[KeyPath] {
        &self.keys
    }

    /// A problem at `key`, or at its nearest ancestor that the file has.
    pub fn problem(
        &self,
        key: &KeyPath,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Problem {
        Problem::new(self.root.locate(key), key.clone(), Invalid::new(message, hint))
    }
}

/// Reads and checks a cluster file. On failure, gives all its problems in file order.
pub fn parse(bytes: &[u8]) -> Result<ClusterFile, Vec<Problem>> {
    let (mut root, mut problems) = yaml::read(bytes).map_err(|problem| vec![problem])?;
    if let Content::Map(entries) = &mut root.content {
        entries.retain(|(key, _)| !key.starts_with("x-"));
    }
    recognise(&root).map_err(|problem| vec![problem])?;

    let (spec, findings) = conform(&root);
    problems.extend(findings.problems);
    problems.extend(checks::run(&spec, &root, &findings.unsound));
    if problems.is_empty() {
        return Ok(ClusterFile { spec, root, keys: findings.keys });
    }
    for problem in &mut problems {
        problem.line_holds_secret |= findings.secret_lines.contains(&problem.line);
    }
    problems.sort_by_key(|problem| (problem.line, problem.column));
    Err(problems)
}

/// Refuses a file for which a list of unknown keys would only be noise.
fn recognise(root: &Node) -> Result<(), Problem> {
    let hint = "a cluster file has the keys `version`, `name`, `provider` and `kubernetes`; \
                `kubewright init` writes one";
    if root.is_null() {
        return Err(Problem::in_file(Position::START, "the file is empty", hint));
    }

    let known: Vec<_> = properties(&TYPES).map(|(key, _)| key).collect();
    let keys = root.entries().iter().map(|(key, _)| key);
    let foreign = keys.filter(|key| suggest::closest(key, &known).is_none()).count();
    let typical = root.get("provider").or(root.get("kubernetes")).is_some();
    if !typical && foreign * 2 >= root.entries().len() {
        let problem = Problem::in_file(root.at, "this is not a kubewright cluster file", hint);
        // It could be any file at all, a key among them.
        return Err(Problem { line_holds_secret: true, ..problem });
    }

    if let Some(node) = root.get("version")
        && let Some(Ok(version)) = node.text().map(str::parse::<u32>)
        && version > FILE_VERSION
    {
        let invalid = Invalid::new(
            format!("the file has format version {version}, which is newer than this kubewright"),
            format!("upgrade kubewright, or write `version: {FILE_VERSION}`"),
        );
        return Err(Problem::new(node.at, KeyPath::from(["version"]), invalid));
    }
    Ok(())
}
