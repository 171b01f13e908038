//! What the sections share.

use jiff::Timestamp;
use maud::{Markup, html};

/// A longer list is folded.
pub(crate) const SHORT: usize = 12;

/// The style sheet gives each a sign as well as a colour.
#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Good,
    Warning,
    Danger,
}

impl Tone {
    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Danger => "danger",
        }
    }
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn minute(time: Timestamp) -> String {
    time.strftime("%F %H:%M UTC").to_string()
}

pub(crate) fn badge(tone: Tone, text: &str) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (text) } }
}

/// A message for the terminal, with what it has between backticks as code.
pub(crate) fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, piece) in text.split('`').enumerate() {
                @if index.is_multiple_of(2) { (piece) } @else { code { (piece) } }
            }
        } @else {
            (text)
        }
    }
}

/// The first few are always in sight.
pub(crate) fn notes(tone: Tone, label: &str, texts: &[String]) -> Markup {
    let (first, rest) = texts.split_at(texts.len().min(SHORT));
    let list = |texts: &[String]| {
        html! {
            ul.notes {
                @for text in texts {
                    li class=(tone.class()) { b { (label) } " " span { (prose(text)) } }
                }
            }
        }
    };
    html! {
        @if !first.is_empty() { (list(first)) }
        @if !rest.is_empty() { (folded(&format!("{} more", rest.len()), &list(rest))) }
    }
}

pub(crate) fn folded(summary: &str, contents: &Markup) -> Markup {
    html! { details { summary { (summary) } (contents) } }
}

/// Folded if it is long.
pub(crate) fn listing(noun: &str, header: &[&str], rows: &[Markup]) -> Markup {
    let whole = table(header, rows);
    if rows.len() > SHORT {
        folded(&format!("All {}", count(rows.len(), noun)), &whole)
    } else {
        whole
    }
}

pub(crate) fn table(header: &[&str], rows: &[Markup]) -> Markup {
    html! {
        table.list {
            thead { tr { @for name in header { th scope="col" { (name) } } } }
            tbody { @for row in rows { tr { (row) } } }
        }
    }
}

pub(crate) fn facts(pairs: &[(&str, String)]) -> Markup {
    html! { dl.facts { @for (name, value) in pairs { div { dt { (name) } dd { (value) } } } } }
}
