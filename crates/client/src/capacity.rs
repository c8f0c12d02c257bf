//! Measuring the room on a member's nodes.

use std::collections::HashMap;
use std::ops::Add;

use fedhub_api::ClusterCapacity;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded::byte_serialize;

use crate::Client;
use crate::error::{ApiError, decode};

const NODES: &str = "/api/v1/nodes?limit=500";
const RUNNING_PODS: &str =
    "/api/v1/pods?limit=500&fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed";

#[derive(Deserialize)]
struct Page<T> {
    metadata: Metadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    r#continue: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

/// A Node's or a Pod's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    unschedulable: bool,
    node_name: String,
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    allocatable: Amounts,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Amounts {
    cpu: String,
    memory: String,
}

/// Thousandths of a core, and bytes.
#[derive(Clone, Copy, Default)]
struct Room(f64, f64);

impl Amounts {
    fn room(&self) -> Room {
        let amount = |text| quantity(text).unwrap_or(0.0);
        Room(amount(&self.cpu) * 1000.0, amount(&self.memory))
    }
}

impl Add for Room {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Client {
    /// Adds up the ready, schedulable nodes, and what their Pods' containers have requested.
    pub async fn capacity(&self) -> Result<ClusterCapacity, ApiError> {
        let mut nodes = HashMap::new();
        self.each(NODES, |node: Object| {
            let mut conditions = node.status.conditions.iter();
            if !node.spec.unschedulable
                && conditions.any(|it| it.r#type == "Ready" && it.status == "True")
            {
                nodes.insert(
                    node.metadata.name,
                    (node.status.allocatable.room(), Room::default()),
                );
            }
        })
        .await?;
        if !nodes.is_empty() {
            self.each(RUNNING_PODS, |pod: Object| {
                if let Some((_, used)) = nodes.get_mut(&pod.spec.node_name) {
                    let requests = pod
                        .spec
                        .containers
                        .iter()
                        .map(|it| it.resources.requests.room());
                    *used = requests.fold(*used, Room::add);
                }
            })
            .await?;
        }
        let all = nodes
            .values()
            .map(|(all, _)| *all)
            .fold(Room::default(), Room::add);
        let free = nodes
            .values()
            .map(|(all, used)| Room((all.0 - used.0).max(0.0), (all.1 - used.1).max(0.0)));
        let free = free.fold(Room::default(), Room::add);
        let mut capacity = ClusterCapacity::default();
        capacity.nodes = nodes.len().try_into().unwrap_or(i64::MAX);
        (capacity.cpu_millis, capacity.memory_bytes) = (all.0.round() as i64, all.1.round() as i64);
        capacity.free_cpu_millis = free.0.round() as i64;
        capacity.free_memory_bytes = free.1.round() as i64;
        Ok(capacity)
    }

    async fn each<T: DeserializeOwned>(
        &self,
        list: &str,
        mut take: impl FnMut(T),
    ) -> Result<(), ApiError> {
        let mut path = list.to_owned();
        loop {
            let page: Page<T> = decode(&self.get(&path).await?, "a list")?;
            page.items.into_iter().flatten().for_each(&mut take);
            if page.metadata.r#continue.is_empty() {
                return Ok(());
            }
            let token = String::from_iter(byte_serialize(page.metadata.r#continue.as_bytes()));
            path = format!("{list}&continue={token}");
        }
    }
}

/// A Kubernetes quantity, such as `500m`, `2Gi` or `1e3`.
pub fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text.strip_prefix(number)?;
    let (base, power) = match unit.strip_suffix('i') {
        Some(prefix) => (
            1024_f64,
            ["K", "M", "G", "T", "P", "E"]
                .iter()
                .zip(1..)
                .find(|it| *it.0 == prefix)?
                .1,
        ),
        None => (
            1000_f64,
            ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
                .iter()
                .zip(-3..)
                .find(|it| *it.0 == unit)?
                .1,
        ),
    };
    Some(number.parse::<f64>().ok()? * base.powi(power))
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_have_every_notation() {
        for (text, value) in [
            ("2", 2.0),
            ("500m", 0.5),
            ("1.5k", 1500.0),
            ("2Ki", 2048.0),
            ("1e3", 1000.0),
            ("3M", 3e6),
        ] {
            assert_eq!(super::quantity(text), Some(value), "{text}");
        }
        assert_eq!([super::quantity(""), super::quantity("2x")], [None, None]);
    }
}
