//! A status's entries, kept small between plans.

use fedhub_api::federated::ClusterStatus;

/// How many of the latest outcomes an entry is compared with.
const OUTCOMES_COMPARED: usize = 8;

/// Entries that share what is alike, which is most often all but a name and a fingerprint.
#[derive(Clone, Default)]
pub(crate) struct Entries {
    entries: Box<[Entry]>,
    /// Each entry's name and then its fingerprint.
    text: Box<str>,
    /// Entries without those two.
    outcomes: Box<[ClusterStatus]>,
    is_sorted: bool,
}

/// No object is anywhere near 4 GiB.
#[derive(Clone)]
struct Entry {
    start: u32,
    name_end: u32,
    fingerprint_end: Option<u32>,
    outcome: u32,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Every entry, some only once for several clusters, with no name or fingerprint.
    pub fn outcomes(&self) -> &[ClusterStatus] {
        &self.outcomes
    }

    /// Each entry's cluster, and its outcome.
    pub fn outcomes_by_cluster(&self) -> impl ExactSizeIterator<Item = (&str, &ClusterStatus)> {
        (self.entries.iter()).map(|it| (self.name(it), &self.outcomes[it.outcome as usize]))
    }

    pub fn position(&self, cluster: &str) -> Option<usize> {
        // KubeFed wrote them in any order.
        if !self.is_sorted {
            return self.entries.iter().position(|it| self.name(it) == cluster);
        }
        let found = (self.entries).binary_search_by(|it| self.name(it).cmp(cluster));
        found.ok()
    }

    /// The whole entry at a position.
    pub fn expand(&self, position: usize) -> ClusterStatus {
        let entry = &self.entries[position];
        let mut whole = self.outcomes[entry.outcome as usize].clone();
        whole.name = self.name(entry).to_owned();
        whole.fingerprint = (entry.fingerprint_end)
            .map(|end| self.text[entry.name_end as usize..end as usize].to_owned());
        whole
    }

    fn name(&self, entry: &Entry) -> &str {
        &self.text[entry.start as usize..entry.name_end as usize]
    }
}

impl From<Vec<ClusterStatus>> for Entries {
    fn from(clusters: Vec<ClusterStatus>) -> Self {
        let is_sorted = clusters.is_sorted_by(|a, b| a.name < b.name);
        let (mut text, mut outcomes) = (String::new(), Vec::new());
        let mut entries = Vec::with_capacity(clusters.len());
        for mut rest in clusters {
            let (name, fingerprint) = (std::mem::take(&mut rest.name), rest.fingerprint.take());
            let mut latest = outcomes.iter().enumerate().rev().take(OUTCOMES_COMPARED);
            let known = latest.find(|(_, it)| **it == rest).map(|(index, _)| index);
            let mut append = |piece: &str| {
                text.push_str(piece);
                text.len() as u32
            };
            entries.push(Entry {
                start: append(""),
                name_end: append(&name),
                fingerprint_end: fingerprint.as_deref().map(append),
                outcome: known.unwrap_or(outcomes.len()) as u32,
            });
            if known.is_none() {
                outcomes.push(rest);
            }
        }
        Self {
            entries: entries.into(),
            // A copy of the exact size, since shrinking may leave the room that it has grown to.
            text: text.as_str().into(),
            outcomes: outcomes.into(),
            is_sorted,
        }
    }
}
