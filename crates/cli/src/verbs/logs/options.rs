//! kubectl's flags for which containers' logs to read, and how much of each.

use fedhub_api::GoDuration;
use fedhub_core::json::{items, text};
use jiff::Timestamp;
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::lines::Times;
use crate::flags::at_least_a_second;
use crate::inspect::pods::containers;

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(clap::Args)]
pub struct Options {
    /// The container [default: the Pod's default one, or its first]
    #[arg(short, long, value_name = "NAME")]
    pub container: Option<String>,
    /// Every container, init containers included
    #[arg(long, value_name = "BOOL", default_value_t = false, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set, conflicts_with = "container")]
    pub all_containers: bool,
    /// Keep printing, including the logs of new Pods and restarted containers
    #[arg(short, long)]
    follow: bool,
    /// The log from before each container's last restart
    #[arg(short, long)]
    pub previous: bool,
    /// Only this many of each container's last lines, or -1 for all [default: all, or 10 with -l]
    #[arg(long, value_name = "LINES", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    pub tail: Option<i64>,
    /// Only lines that are newer than this, such as 30s or 2h
    #[arg(long, value_name = "DURATION", value_parser = at_least_a_second)]
    since: Option<GoDuration>,
    /// Only lines from this time on, such as 2026-05-01T10:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "since")]
    since_time: Option<Timestamp>,
    /// Show each line's time
    #[arg(long)]
    timestamps: bool,
    /// At most this much of each container's log
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u64).range(1..))]
    limit_bytes: Option<u64>,
    /// Begin each line with its cluster and Pod
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    pub prefix: bool,
    /// How many containers to follow in each member
    #[arg(long, value_name = "COUNT", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_log_requests: u16,
    /// Accepted for kubectl's sake: all Pods are always read
    #[arg(long = "all-pods", hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    _all_pods: Option<bool>,
}

/// Where a request for a log begins.
#[derive(Clone, Copy)]
pub enum Start {
    /// Where the flags say.
    AsAsked,
    /// The container has started since the verb did, so all its lines are new.
    New,
    At(Timestamp),
}

impl Options {
    pub fn follows(&self) -> bool {
        self.follow && !self.previous
    }

    /// Whether a log that has ended is asked for again.
    pub fn resumes(&self) -> bool {
        self.follows() && self.limit_bytes.is_none()
    }

    /// Whether the flags leave out a log's older lines by their number or their age.
    pub fn skips_lines(&self) -> bool {
        self.tail.is_some_and(|it| it >= 0) || self.since.is_some()
    }

    pub fn times(&self) -> Times {
        if self.timestamps {
            Times::Shown
        } else if self.resumes() {
            Times::Hidden
        } else {
            Times::Absent
        }
    }

    /// The name and the status of each container of `pod` that is asked for.
    pub fn containers<'a>(&self, pod: &'a Value) -> Vec<(&'a str, &'a Value)> {
        let mut all =
            Vec::from_iter(containers(pod).map(|(spec, status)| (text(&spec["name"]), status)));
        let annotated = pod["metadata"]["annotations"][DEFAULT_CONTAINER].as_str();
        let annotated = annotated.filter(|name| all.iter().any(|it| it.0 == *name));
        let first = items(&pod["spec"]["containers"])
            .next()
            .map(|it| text(&it["name"]));
        let wanted = self.container.as_deref().or(annotated).or(first);
        all.retain(|(name, status)| {
            let has_ended_before = status["restartCount"].as_i64() > Some(0)
                || status["lastState"]["terminated"].is_object();
            (self.all_containers || Some(*name) == wanted) && (has_ended_before || !self.previous)
        });
        all
    }

    pub fn query(&self, container: &str, start: Start) -> String {
        let mut query = Serializer::new(String::new());
        query.append_pair("container", container);
        for (name, is_set) in [
            ("follow", self.follows()),
            ("previous", self.previous),
            ("timestamps", self.times() != Times::Absent),
        ] {
            query.extend_pairs(is_set.then_some((name, "true")));
        }
        let (mut tail, mut since, mut since_time) =
            (self.tail.filter(|it| *it >= 0), self.since, self.since_time);
        match start {
            Start::AsAsked => {}
            Start::New => tail = None,
            Start::At(time) => (tail, since, since_time) = (None, None, Some(time)),
        }
        let values = [
            ("tailLines", tail.map(|it| it.to_string())),
            (
                "sinceSeconds",
                since.map(|it| it.get().as_secs().to_string()),
            ),
            ("sinceTime", since_time.map(|it| format!("{it:.0}"))),
            ("limitBytes", self.limit_bytes.map(|it| it.to_string())),
        ];
        query.extend_pairs(
            values
                .iter()
                .filter_map(|(name, value)| Some((name, value.as_ref()?))),
        );
        query.finish()
    }
}
