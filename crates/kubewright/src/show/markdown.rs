//! A plan as a comment on a pull request.

use kubewright_plan::{Impact, Summary};

use super::count;
use super::plan::PlanReport;

/// In bytes. GitHub takes 65,536 characters, and the rest is for the headings and the last lines.
const ROOM: usize = 64_000;
const ROOM_FOR_WIDENINGS: usize = 8_000;
const ROOM_FOR_WARNINGS: usize = 12_000;
/// In characters, so that no one text takes the room of all others.
const LONGEST_TEXT: usize = 500;
/// A longer table is folded.
const SHORT_TABLE: usize = 12;
const HEADER: &str = "| Action | Kind | Name | Impact | Detail |\n|---|---|---|---|---|\n";

/// What matters most comes first, and so is the last to be cut.
pub(crate) fn plan(report: &PlanReport<'_>) -> String {
    let mut parts = vec![format!("**{}**", text(&report.summary()))];
    if !report.widenings.is_empty() {
        let ways: Vec<_> = report.widenings.iter().map(|way| text(&way.to_string())).collect();
        parts.push(format!("**This widens exposure:** {}.", fit(&ways, "; ", ROOM_FOR_WIDENINGS)));
    }
    if !report.warnings.is_empty() {
        let line = |warning: &String| format!("- **Warning:** {}", text(warning));
        let lines: Vec<_> = report.warnings.iter().map(line).collect();
        parts.push(fit(&lines, "\n", ROOM_FOR_WARNINGS));
    }
    let left = |parts: &[String]| ROOM.saturating_sub(parts.iter().map(String::len).sum());
    let all = &report.changes;
    if all.len() > SHORT_TABLE {
        let (destructive, others): (Vec<&Summary>, Vec<&Summary>) =
            all.iter().copied().partition(|change| change.impact == Impact::Destructive);
        if !destructive.is_empty() {
            parts.push(table(&destructive, left(&parts)));
        }
        if !others.is_empty() {
            let noun = if destructive.is_empty() { "change" } else { "other change" };
            let (title, rows) = (count(others.len(), noun), table(&others, left(&parts)));
            parts.push(format!("<details><summary>{title}</summary>\n\n{rows}\n\n</details>"));
        }
    } else if !all.is_empty() {
        parts.push(table(all, left(&parts)));
    }
    parts.join("\n\n")
}

fn table(changes: &[&Summary], room: usize) -> String {
    let rows = changes.iter().map(|change| {
        let impact = match change.impact {
            Impact::Additive => "",
            Impact::Disruptive => "disruptive",
            Impact::Destructive => "**destructive**",
        };
        let [kind, name, detail] =
            [&change.kind, &change.name, &change.detail].map(|own| text(own));
        format!("| {} | {kind} | {name} | {impact} | {detail} |", change.action)
    });
    format!("{HEADER}{}", fit(&rows.collect::<Vec<_>>(), "\n", room))
}

/// As many as there is room for, and then the number of the rest.
fn fit(items: &[String], separator: &str, room: usize) -> String {
    let mut used = 0;
    let kept = items.iter().take_while(|item| {
        used += item.len() + separator.len();
        used <= room
    });
    let mut kept: Vec<_> = kept.cloned().collect();
    if kept.len() < items.len() {
        kept.push(format!(
            "… and {} more, which `kubewright plan` lists",
            items.len() - kept.len()
        ));
    }
    kept.join(separator)
}

/// One line that is shown as it is written.
fn text(raw: &str) -> String {
    let mut clipped: String = raw.chars().take(LONGEST_TEXT).collect();
    if clipped.len() < raw.len() {
        clipped.push('…');
    }
    let words = clipped.split(|own: char| own.is_whitespace() || own.is_control());
    words.filter(|own| !own.is_empty()).map(word).collect::<Vec<_>>().join(" ")
}

/// GitHub finds mentions, references and emoji after it has undone all escapes, but not in code.
fn word(raw: &str) -> String {
    let is_active = raw.contains(['@', '#'])
        || raw.contains("://")
        || raw.contains("www.")
        || raw.matches(':').count() > 1;
    let escape = |own: char| {
        if r"\`*_~[]<>|&$".contains(own) || (is_active && ".:".contains(own)) {
            format!("&#{};", u32::from(own))
        } else {
            own.to_string()
        }
    };
    let escaped: String = raw.chars().map(escape).collect();
    if is_active { format!("<code>{escaped}</code>") } else { escaped }
}

#[cfg(test)]
mod tests {
    use kubewright_plan::Verb;

    use super::*;

    fn comment(changes: &[Summary], warnings: &[String]) -> String {
        let name = &"demo".parse::<kubewright_spec::ClusterName>().unwrap();
        plan(&PlanReport { name, changes: changes.iter().collect(), widenings: &[], warnings })
    }

    #[test]
    fn text_stays_text() {
        let change =
            Summary::new(Verb::Create, "tag", "a\\|b").with_detail("`<i>`\r\n\n@all [x](y)");
        assert_eq!(
            comment(&[change], &[]).lines().last().unwrap(),
            "| create | tag | a&#92;&#124;b |  | \
             &#96;&#60;i&#62;&#96; <code>@all</code> &#91;x&#93;(y) |"
        );
    }

    #[test]
    fn a_huge_plan_fits_and_its_last_change_is_in_sight_if_it_destroys() {
        let mut changes: Vec<_> =
            (0..5000).map(|number| Summary::new(Verb::Create, "machine", number)).collect();
        changes.push(Summary::new(Verb::Delete, "machine", "old").with_impact(Impact::Destructive));
        let comment = comment(&changes, &vec!["<".repeat(100_000); 50]);
        assert!(comment.len() <= 65_536, "{}", comment.len());
        let (in_sight, folded) = comment.split_once("<details>").unwrap();
        assert!(in_sight.contains("| delete | machine | old | **destructive** |"));
        assert!(folded.ends_with("more, which `kubewright plan` lists\n\n</details>"));
    }
}
