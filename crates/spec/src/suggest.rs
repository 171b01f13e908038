//! Guesses what a misspelt word was meant to be.

use crate::Invalid;

/// Drops what tells `camelCase`, `snake_case` and `kebab-case` apart.
pub(crate) fn fold(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

/// The candidate nearest to `word`, if one is near enough to have been meant.
pub(crate) fn closest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let word = fold(word);
    let near = candidates.iter().filter_map(|candidate| {
        let folded = fold(candidate);
        let tolerance = (folded.len() / 3).max(1);
        (word.len().abs_diff(folded.len()) <= tolerance)
            .then(|| (strsim::osa_distance(&word, &folded), *candidate))
            .filter(|(distance, _)| *distance <= tolerance)
    });
    near.min().map(|(_, candidate)| candidate)
}

/// Lists words for a sentence, with "or" before the last.
pub(crate) fn either(words: &[&str]) -> String {
    match words {
        [] => String::new(),
        [only] => format!("`{only}`"),
        [first @ .., last] => format!("`{}` or `{last}`", first.join("`, `")),
    }
}

pub(crate) fn unknown_choice(word: &str, choices: &[&str]) -> Invalid {
    let hint = match closest(word, choices) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("write {}", either(choices)),
    };
    Invalid::new(format!("unknown value `{word}`"), hint)
}
