use fedhub_sandbox::Login;

use super::*;

#[test]
fn every_member_is_a_row_whatever_its_state() {
    let t = Stage::new("Cluster");
    assert_eq!(t.listing(), json!({"clusters": []}));
    let process = t.start_hub();
    t.fedhub(&["join", "fir", "--use-kubeconfig", "--label", "region=eu"])
        .success();
    process.terminate();
    let proxy = Proxy::to(&t.oak);
    proxy.intercept(|_, _| Some(Fault::Status(401)));
    t.hub.join_with("locked", &proxy.kubeconfig());
    let witness = format!("{}-ran", scratch_file(""));
    let mut kubeconfig = t.oak.hub_kubeconfig(Login::Token);
    kubeconfig["users"][0]["user"] = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [witness],
    }});
    t.hub.join_with("plugin", &kubeconfig);

    let listing = t.listing();
    let version = t.fir.request("GET", "/version", Value::Null).unwrap()["gitVersion"].take();
    let ready =
        json!({"ready": true, "reason": "ClusterReady", "message": "/readyz responded with ok"});
    let labels = json!({"region": "eu"});
    assert_eq!(
        listing["clusters"][0],
        json!({
            "name": "fir", "connection": "Direct", "labels": labels, "paused": false,
            "taints": [], "heldRemovals": 0, "failoverSuspended": false, "sourceProblem": null,
            "ready": true, "reason": "ClusterReady", "message": ready["message"], "hub": ready, "probe": ready,
            "kubernetesVersion": version, "nodes": {"ready": 1, "total": 1}, "missingPermissions": [],
        })
    );
    for (index, reason) in [(1, "ClusterUnauthorized"), (2, "ClusterConfigMalformed")] {
        let row = &listing["clusters"][index];
        assert_eq!(
            (&row["ready"], &row["reason"]),
            (&json!(false), &json!(reason))
        );
        assert_eq!(
            [
                row.get("hub"),
                row.get("nodes"),
                row.get("missingPermissions")
            ],
            [Some(&Value::Null); 3]
        );
    }
    assert!(!std::path::Path::new(&witness).exists());
    let yaml = t
        .fedhub(&["clusters", "-o", "yaml", "--timeout", "50s"])
        .success();
    assert_eq!(yaml.into_value(), listing);

    proxy.intercept(|_, _| Some(Fault::Hang));
    let table = t.fedhub(&["clusters", "--timeout", "2s"]).success();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows[0],
        [
            "NAME",
            "READY",
            "REASON",
            "VERSION",
            "NODES",
            "CONNECTION",
            "LABELS"
        ]
    );
    assert_eq!(rows[1][..3], ["fir", "True", "ClusterReady"]);
    assert_eq!(
        rows[2],
        [
            "locked",
            "False",
            "ClusterNotReachable",
            "-",
            "-",
            "Direct",
            "-"
        ]
    );
    assert_has(&table, "locked: cluster is not reachable");
}
