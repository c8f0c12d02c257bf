//! Shortening a workload's list of moves, where that cannot change what any member has.

use fedhub_api::federated::Move;

use super::workload::Workload;

/// The list with its last two moves made one, or none, if they amount to that.
pub(super) fn shorten(workload: &Workload, moves: &[Move]) -> Option<Vec<Move>> {
    let object = workload.object().ok()?;
    let schedule = object.status.schedule.as_ref()?;
    let own = object.spec.placement().ok();
    // With a preference or `maxClusters`, more than the placement decides where it would be.
    let own = own.filter(|_| schedule.split.is_none() && schedule.chosen.is_none());
    let is_selected =
        |name: &str| Some(own?.choose(workload.view().fleet.get(name)?).is_selected());
    merge_last(moves, is_selected)
}

fn merge_last(moves: &[Move], is_selected: impl Fn(&str) -> Option<bool>) -> Option<Vec<Move>> {
    let [earlier @ .., first, second] = moves else {
        return None;
    };
    if !first.arrived || !second.arrived || first.to != second.from {
        return None;
    }
    let is_new_to = |cluster: &str| {
        earlier
            .iter()
            .all(|it| it.from != cluster && it.to != cluster)
    };
    let mut merged = second.clone();
    merged.from.clone_from(&first.from);
    let merged = if second.from == second.to {
        merged.replicas = first.replicas;
        (merged.from_replicas, merged.to_replicas) = (first.from_replicas, first.to_replicas);
        Some(merged)
    } else if first.from == first.to || is_selected(&first.to)? || !is_new_to(&first.to) {
        return None;
    } else if second.to != first.from {
        Some(merged)
    } else if second.node.is_none() && is_selected(&first.from)? && is_new_to(&first.from) {
        None
    } else {
        return None;
    };
    Some(earlier.iter().cloned().chain(merged).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves like `ab`, or `abn` to the node `n`.
    fn moves(text: &str) -> Vec<Move> {
        let one = |word: &str| {
            let mut step = Move::default();
            (step.from, step.to, step.arrived) =
                (word[..1].to_owned(), word[1..2].to_owned(), true);
            step.node = Some(word[2..].to_owned()).filter(|node| !node.is_empty());
            step
        };
        text.split_whitespace().map(one).collect()
    }

    #[test]
    fn only_a_cluster_that_was_passed_through_drops_out() {
        for (selected, before, after) in [
            ("a", "ab bc", Some("ac")),
            ("a", "abn bcm", Some("acm")),
            ("a", "ab ba", Some("")),
            ("a", "abn bbm", Some("abm")),
            ("a", "aan aam", Some("aam")),
            ("ab", "ab bc", None),
            ("ab", "ab ba", None),
            ("ad", "db ab bc", None),
            ("", "ab ba", None),
            ("a", "ab ban", None),
            ("a", "aan ab", None),
            ("ac", "ab cd", None),
        ] {
            let merged = merge_last(&moves(before), |name| Some(selected.contains(name)));
            assert_eq!(merged, after.map(moves), "{before} on {selected}");
        }
        assert_eq!(merge_last(&moves("ab bc"), |_| None), None);
    }
}
