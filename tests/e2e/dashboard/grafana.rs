//! The Grafana dashboard in `deploy/grafana`.

use super::each;
use crate::harness::*;

/// The labels that Prometheus adds.
const SCRAPED: [&str; 3] = ["job", "namespace", "instance"];

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[test]
fn it_queries_only_metrics_and_labels_that_the_hub_exports() {
    let board: Value =
        serde_json::from_str(include_str!("../../../deploy/grafana/fedhub.json")).unwrap();
    let panels = board["panels"].as_array().unwrap().iter();
    let mut queries: Vec<_> = panels.flat_map(|it| each(&it["targets"], "expr")).collect();
    queries.extend(&each(&board["templating"]["list"], "query")[1..]);

    let t = exclusive();
    // A family with no series is not exported.
    t.hub
        .apply(
            "kind: FederatedConfigMap
metadata: {name: staged}
spec: {placement: {clusterSelector: {}}, template: {}, rollout: {}}",
        )
        .wait_condition("Ready", "True");
    let (_, exported) = t.process.http_get("/metrics");
    for query in queries {
        let mut labels = String::new();
        let mut selectors: Vec<_> = query.split('{').collect();
        selectors.pop();
        assert!(!selectors.is_empty(), "no metric with braces in {query}");
        for before in selectors {
            let metric = before.rsplit(|c| !is_name(c)).next();
            let mut lines = exported.lines();
            let series = lines.find(|line| line.split(['{', ' ']).next() == metric);
            labels += series.unwrap_or_else(|| panic!("no {metric:?} in\n{exported}"));
        }
        for label in labels_in(query).filter(|label| !SCRAPED.contains(label)) {
            assert!(
                labels.contains(&format!("{label}=\"")),
                "no {label} for {query}"
            );
        }
    }
}

/// The labels that a query groups by or matches on.
fn labels_in(query: &str) -> impl Iterator<Item = &str> {
    let within =
        |open, close| (query.split(open).skip(1)).filter_map(move |it| it.split(close).next());
    let terms = (within("by (", ')').chain(within("{", '}'))).flat_map(|list| list.split(", "));
    (terms.filter_map(|term| term.split(|c| !is_name(c)).next())).filter(|it| !it.is_empty())
}
