//! A rendering as YAML, and as a diff from its template.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::redact::redact;
use crate::model::{DiffLine, Rendering};

const CONTEXT: usize = 3;
const MOST_LINES: usize = 2000;
const LONGEST_LINE: usize = 1000;
/// After this long the diff is still right, but may not be the shortest.
const EFFORT: Duration = Duration::from_millis(200);

pub(super) fn between(template: Value, rendering: Value) -> Rendering {
    let yaml = |shown, other| serde_saphyr::to_string(&redact(shown, &template, other));
    let (Ok(before), Ok(after)) = (yaml(&template, &rendering), yaml(&rendering, &template)) else {
        return Rendering {
            problem: Some("it cannot be written as YAML; use `fedhub render`".to_owned()),
            ..Rendering::default()
        };
    };
    let mut shown = Rendering::default();
    let mut truncated = after.lines().count() > MOST_LINES;
    let mut clip = |line: &str| {
        truncated |= line.len() > LONGEST_LINE;
        line[..line.floor_char_boundary(LONGEST_LINE)].to_owned()
    };
    let lines: Vec<_> = after.lines().take(MOST_LINES).map(&mut clip).collect();
    shown.yaml = lines.join("\n");

    let diff = (TextDiff::configure().timeout(EFFORT)).diff_lines(&*before, &*after);
    let mut room = MOST_LINES;
    for group in diff.grouped_ops(CONTEXT) {
        let changes = group.iter().flat_map(|op| diff.iter_changes(op));
        let line = |change: similar::Change<&str>| DiffLine {
            sign: match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            },
            text: clip(change.value().trim_end_matches('\n')),
        };
        let hunk: Vec<_> = changes.take(room).map(line).collect();
        room -= hunk.len();
        shown.hunks.push(hunk);
        if room == 0 {
            break;
        }
    }
    shown.truncated = truncated || room == 0;
    shown
}
