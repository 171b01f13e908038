//! Whatever the bytes, `parse` answers, and its problems can be shown.

use kubewright_spec::parse;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::EVERY_KEY;

const PIECES: &[&str] = &[
    "",
    "null",
    "0",
    "-1",
    "1.30",
    "4294967295",
    "99999999999999999999",
    ".nan",
    "true",
    "é日",
    "''",
    "[]",
    "{}",
    "[[]]",
    "[~]",
    "{a: b}",
    "{env: A}",
    "*node",
    "&a",
    "<<",
    "!!binary",
    "?",
    "|",
    "\t",
    "\r",
    "\n",
    "\"\\e\\n\"",
    "0.0.0.0/0",
    "255.255.255.255",
    "hosts",
    "count",
    "local",
];

fn check(source: &[u8]) {
    let Err(problems) = parse(source) else { return };
    assert!(!problems.is_empty());
    for problem in problems {
        assert!(problem.line > 0 && !problem.hint.is_empty(), "{problem:?}");
        let text = problem.render("f.yaml", source);
        let place = format!("f.yaml:{}:{}", problem.line, problem.column);
        let ends_with_hint = text.lines().last().is_some_and(|line| line.starts_with("hint: "));
        assert!(
            text.starts_with("error: ") && text.contains(&place) && ends_with_hint,
            "{place} {text}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn on_any_bytes(source in any::<Vec<u8>>()) {
        check(&source);
    }

    #[test]
    fn on_text_that_looks_like_yaml(source in "[-a1é :,#&*!|?'\"<{}\\[\\]\t\r\n]{0,40}") {
        check(source.as_bytes());
    }

    #[test]
    fn on_a_full_file_with_words_replaced(
        edits in prop::collection::vec((any::<Index>(), select(PIECES)), 1..5),
    ) {
        let ends_word = |c: char| " \n,:[]{}".contains(c);
        let mut words: Vec<_> = EVERY_KEY.split_inclusive(ends_word).map(str::to_owned).collect();
        let filled: Vec<_> = (0..words.len()).filter(|index| words[*index].len() > 1).collect();
        for (index, piece) in edits {
            let word = &mut words[*index.get(&filled)];
            word.replace_range(..word.trim_end_matches(ends_word).len(), piece);
        }
        check(words.concat().as_bytes());
    }
}
