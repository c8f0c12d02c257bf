//! Choosing destinations by their free capacity.

use std::collections::BTreeMap;

use fedhub_fleet::quantity;
use fedhub_plan::Fleet;
use serde_json::Value;

/// What a workload's Pods request together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Demand {
    cpu_millis: i64,
    memory_bytes: i64,
}

impl Demand {
    /// Of a rendered workload that runs these replicas, or else those that it asks for.
    pub fn of(workload: &Value, running: Option<i64>) -> Self {
        let replicas = running
            .or(workload["spec"]["replicas"].as_i64())
            .unwrap_or(1);
        let pod = ["/spec/template/spec", "/spec"]
            .into_iter()
            .find_map(|path| workload.pointer(path));
        let total = |resource: &str, scale: f64| {
            let containers = pod
                .and_then(|pod| pod["containers"].as_array())
                .into_iter()
                .flatten();
            let requests = containers.filter_map(|container| {
                // A limit without a request is the request too.
                let mut given = ["requests", "limits"].into_iter();
                let amount = given.find_map(|field| container["resources"][field].get(resource))?;
                amount.as_f64().or_else(|| quantity(amount.as_str()?))
            });
            (requests.sum::<f64>() * scale * replicas as f64)
                .round()
                .max(0.0) as i64
        };
        Self {
            cpu_millis: total("cpu", 1000.0),
            memory_bytes: total("memory", 1.0),
        }
    }
}

/// What each cluster has free, less what the plan has already sent there.
pub(super) struct Rooms(BTreeMap<String, Room>);

struct Room {
    /// `None` if it has not been measured.
    free: Option<Demand>,
    arrivals: usize,
}

impl Room {
    /// How many times over it could take `demand`.
    fn times(&self, demand: Demand) -> Option<f64> {
        let free = self.free?;
        let times = |free: i64, wanted: i64| free as f64 / wanted.max(1) as f64;
        Some(
            times(free.cpu_millis, demand.cpu_millis)
                .min(times(free.memory_bytes, demand.memory_bytes)),
        )
    }
}

impl Rooms {
    pub fn of(fleet: &Fleet) -> Self {
        let rooms = fleet.iter().map(|(name, cluster)| {
            let free = cluster.capacity.as_ref().map(|it| Demand {
                cpu_millis: it.free_cpu_millis,
                memory_bytes: it.free_memory_bytes,
            });
            (name.to_string(), Room { free, arrivals: 0 })
        });
        Self(rooms.collect())
    }

    /// Books the roomiest of the `eligible` clusters, and returns it with the reason. One that has
    /// not been measured comes after all that are known to have room.
    pub fn take(&mut self, demand: Demand, eligible: &[&str]) -> Result<(String, String), String> {
        let rooms = self
            .0
            .iter_mut()
            .filter(|(name, _)| eligible.contains(&name.as_str()));
        let rank = |room: &Room| room.times(demand).unwrap_or(0.0);
        let best = (rooms.filter(|(_, room)| room.times(demand).is_none_or(|times| times >= 1.0)))
            .min_by(|(_, one), (_, other)| {
                (rank(other).total_cmp(&rank(one))).then(one.arrivals.cmp(&other.arrivals))
            });
        let Some((name, room)) = best else {
            return Err(format!(
                "it requests {}, and no eligible cluster has that free",
                words(demand)
            ));
        };
        room.arrivals += 1;
        let Some(free) = &mut room.free else {
            return Ok((name.clone(), "its capacity is unknown".to_owned()));
        };
        free.cpu_millis = free.cpu_millis.saturating_sub(demand.cpu_millis);
        free.memory_bytes = free.memory_bytes.saturating_sub(demand.memory_bytes);
        Ok((name.clone(), format!("leaves {} free", words(*free))))
    }
}

fn words(amount: Demand) -> String {
    let gibibytes = amount.memory_bytes as f64 / f64::from(1 << 30);
    format!(
        "{:.1} CPUs and {gibibytes:.1} GiB",
        amount.cpu_millis as f64 / 1000.0
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpus(count: i64) -> Demand {
        Demand {
            cpu_millis: count * 1000,
            memory_bytes: 1 << 30,
        }
    }

    #[test]
    fn demand_is_requests_times_replicas() {
        let containers = json!([
            {"resources": {"requests": {"cpu": "250m", "memory": "1Gi"}, "limits": {"cpu": 4}}},
            {"resources": {"limits": {"cpu": 1}}},
            {},
        ]);
        let workload =
            json!({"spec": {"replicas": 2, "template": {"spec": {"containers": containers}}}});
        assert_eq!(
            Demand::of(&workload, None),
            Demand {
                cpu_millis: 2500,
                memory_bytes: 2 << 30
            }
        );
        assert_eq!(Demand::of(&workload, Some(4)).cpu_millis, 5000);
    }

    #[test]
    fn each_booking_counts_for_the_next() {
        let room = |free: Option<i64>| Room {
            free: free.map(|count| Demand {
                memory_bytes: 1 << 40,
                ..cpus(count)
            }),
            arrivals: 0,
        };
        let rooms = [("a", Some(4)), ("b", Some(5)), ("c", None)];
        let mut rooms = Rooms(
            rooms
                .map(|(name, free)| (name.to_owned(), room(free)))
                .into(),
        );
        let chosen = [3, 3, 3, 2].map(|count| rooms.take(cpus(count), &["a", "b", "c"]).unwrap().0);
        assert_eq!(chosen, ["b", "a", "c", "b"]);
        assert!(
            rooms
                .take(cpus(2), &["a", "b"])
                .unwrap_err()
                .contains("2.0 CPUs")
        );
    }
}
