use super::Owned;
use super::fleet::{replicas, workload};
use crate::harness::*;

#[test]
fn the_verbs_empty_a_cluster_and_fill_it_again() {
    let t = exclusive_with_pods();
    let on_ash = "clusters: [{name: ash}]";
    let verb = |args: &[&str]| t.hub.fedhub(&[args, &["-n", &t.ns]].concat());
    let sized = |cpu| json!({"containers": [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}]});
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    workload(&t, "large", on_ash, sized("12"));
    workload(&t, "small", on_ash, sized("8"));
    let store = workload(&t, "store", on_ash, json!({ "volumes": claim }));
    store.propagated();
    for name in ["large", "small"] {
        replicas(&t, name, [Some(2), None, None]);
    }
    for member in t.members() {
        t.cluster(member.name())
            .wait(|it| it["status"]["capacity"]["nodes"] == 2);
    }

    let refusal = verb(&["evacuate", "ash"]).failure();
    assert!(
        refusal.contains("store cannot be moved: it has volume claims"),
        "{refusal}"
    );
    let shown = verb(&["evacuate", "ash", "--partial", "--dry-run", "-o", "json"]).success();
    let shown: Value = serde_json::from_str(&shown).unwrap();
    let [large, small] = ["large", "small"].map(|name| format!("Deployment/{}/{name}", t.ns));
    assert_eq!(shown["spec"]["order"], json!([large, small]));
    assert_eq!(
        shown["spec"]["sequential-juggle-map"],
        json!({&large: "birch", &small: "birch"})
    );
    assert_eq!(t.cluster("ash").get()["spec"]["taints"], Value::Null);

    let said = verb(&["evacuate", "ash", "--partial"]).success();
    assert!(
        said.starts_with("ash cordoned\n") && said.ends_with("Completed: 2 moved, 0 skipped\n"),
        "{said}"
    );
    replicas(&t, "small", [None, Some(2), None]);
    let listed: Value = serde_json::from_str(&verb(&["moves", "-o", "json"]).success()).unwrap();
    let fields = ["name", "from", "to", "state"].map(|field| &listed["moves"][1][field]);
    assert_eq!(fields, ["small", "ash", "birch", "Moved"]);

    let everywhere = t.hub.fedhub(&["moves", "deploy/small", "-A"]).success();
    assert!(everywhere.contains(&t.ns), "{everywhere}");

    let said = verb(&["evacuate", "ash", "--undo"]).success();
    assert!(said.starts_with("ash uncordoned\n"), "{said}");
    replicas(&t, "large", [Some(2), None, None]);
    assert_eq!(verb(&["moves"]).success(), "there are no moves\n");
    for made in t.hub.system().list("EvacuationPlan") {
        drop(Owned(t.hub.system().object(
            "EvacuationPlan",
            made["metadata"]["name"].as_str().unwrap(),
        )));
    }

    let head = "apiVersion: golem.spot-os.io/v1alpha1\nkind: EvacuationPlan\nmetadata: {name: mine}\nspec:";
    let file = scratch_file(format!(
        "{head}\n  sequential-juggle-map:\n    {small}: birch\n    {large}: cedar"
    ));
    let mine = Owned(t.hub.object("EvacuationPlan", "mine"));
    verb(&["evacuate", "-f", &file]).success();
    assert_eq!(mine.get()["spec"]["order"], json!([small, large]));
    let misspelt = scratch_file(format!("{head} {{form: ash}}"));
    assert!(
        verb(&["evacuate", "-f", &misspelt])
            .failure()
            .contains("spec.form is not a field")
    );
    verb(&["moves", "--clear"]).failure();
    verb(&["moves", "deploy/small", "--clear"]).success();
    replicas(&t, "small", [Some(2), None, None]);
    replicas(&t, "large", [None, None, Some(2)]);
}
