//! Decides when a run of probe results changes a member's readiness.

/// Counts the consecutive results that disagree with what is published.
#[derive(Debug, Default)]
pub(crate) struct Thresholds {
    published: Option<bool>,
    dissent: u32,
}

impl Thresholds {
    /// Records a result and says whether to publish it. `needed` is how many such results in a row
    /// it takes to overturn the opposite verdict. The first result has none to overturn.
    pub fn admit(&mut self, ready: bool, needed: u32) -> bool {
        if self.published == Some(!ready) {
            self.dissent += 1;
            if self.dissent < needed {
                return false;
            }
        }
        *self = Self {
            published: Some(ready),
            dissent: 0,
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_consecutive_results_flip_readiness() {
        // Results, then what stands published after each; three failures or two successes flip it.
        for (results, expected) in [
            ("+", "+"),
            ("-", "-"),
            ("++++---", "++++++-"),
            ("+--+--+--", "+++++++++"),
            ("-+-+-++", "------+"),
            ("+---++--", "+++--+++"),
        ] {
            let mut thresholds = Thresholds::default();
            let mut standing = '?';
            let published = results.chars().map(|result| {
                let ready = result == '+';
                if thresholds.admit(ready, if ready { 2 } else { 3 }) {
                    standing = result;
                }
                standing
            });
            assert_eq!(published.collect::<String>(), expected, "after {results}");
        }
    }
}
