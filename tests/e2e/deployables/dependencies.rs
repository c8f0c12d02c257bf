//! What a Deployable needs first: hub objects, and other Deployables' outputs.

use super::*;

const SAMPLE: &str = "../../config/samples/operations/deployable.yaml";

#[test]
fn hub_objects_come_first_follow_their_source_and_are_shared() {
    let t = shared();
    let needs = json!([{"apiVersion": "v1", "kind": "Secret", "name": "login"}]);
    let login = t
        .hub
        .apply("{kind: Secret, metadata: {name: login}, stringData: {word: one}}");
    let first = deploy(&t.hub, "first", named(&["ash"]), note("one"), needs.clone());
    assert_says(
        &wait_entry(&first, "ash", "DependencyNotFound"),
        "fedhub.io/federate",
    );
    assert!(!t.ash.object("ConfigMap", "first").exists());

    let audit = t.ash.audit();
    login.label("fedhub.io/federate", "true");
    ready(&first);
    assert_eq!(
        Vec::from_iter(audit.writes().into_iter().map(|it| it.name)),
        ["login", "first"]
    );
    let copy = t.ash.object("Secret", "login");
    let origin = &copy.get()["metadata"]["annotations"][hybrid::DEPENDENCY_FROM_ANNOTATION];
    assert_eq!(*origin, format!("{}/login", t.ns));

    let second = deploy(
        &t.hub,
        "second",
        named(&["ash"]),
        note("one"),
        needs.clone(),
    );
    ready(&second);
    assert_goes_quiet(&t);
    let uid = copy.uid();
    first.delete().disappears();
    login.patch("stringData: {word: two}");
    assert_eq!(copy.wait_for("/data/word", "dHdv")["metadata"]["uid"], uid);

    let third = deploy(&t.hub, "third", named(&["ash"]), note("one"), needs);
    ready(&third);
    login.delete();
    wait_entry(&third, "ash", "DependencyNotFound");
    second.delete().disappears();
    t.barrier();
    assert_eq!(
        copy.uid(),
        uid,
        "without its source, it stays for whoever still names it"
    );

    let settings = t.hub.apply("{kind: ConfigMap, metadata: {name: settings}}");
    let needs = json!([{"kind": "ConfigMap", "name": "settings"}]);
    ready(&deploy(
        &t.hub,
        "fourth",
        named(&["ash"]),
        note("one"),
        needs,
    ));
    deploy(&t.hub, "fourth", named(&["ash"]), note("one"), json!([]));
    t.ash.object("ConfigMap", &settings.name).disappears();
}

#[test]
fn a_cycle_is_reported_and_deploys_nothing() {
    let t = shared();
    let after = |name: &str, upstream: &str| {
        deploy(
            &t.hub,
            name,
            named(&["ash"]),
            note("one"),
            json!([{"kind": "Deployable", "name": upstream}]),
        )
    };
    let (hen, _, _) = (
        after("hen", "egg"),
        after("egg", "nest"),
        after("nest", "hen"),
    );
    assert_says(
        &wait_entry(&hen, "ash", "DependencyCycle"),
        "hen -> egg -> nest -> hen",
    );
    assert!(!t.ash.object("ConfigMap", "hen").exists());
    deploy(&t.hub, "nest", named(&["ash"]), note("one"), json!([]));
    ready(&hen);
}

#[test]
fn a_member_cannot_send_another_more_than_data_unless_the_consumer_names_it() {
    let t = shared();
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "seed:1"}]});
    let job = json!({"spec": {"template": {"spec": pod}}});
    let outputs = [
        ("ConfigMap", "address", json!({})),
        ("Secret", "login", json!({})),
        ("Secret", "release", json!({"type": "helm.sh/release.v1"})),
        ("ServiceAccount", "client", json!({})),
        ("Job", "seed", job.clone()),
        ("Job", "stray", job),
    ];
    let copies = outputs.map(|(kind, name, mut output)| {
        output["kind"] = kind.into();
        output["metadata"] = json!({"name": name, "labels": {hybrid::OUTPUT_OF_LABEL: "db"}});
        t.birch.apply(output);
        t.ash.object(kind, name)
    });
    let copied = || {
        t.barrier();
        Vec::from_iter(copies.iter().filter(|it| it.exists()).map(|it| &*it.name))
    };
    let db = deploy(&t.hub, "db", named(&["birch"]), note("one"), json!([]));
    let seen = format!("/status/perDeployerStatus/{SYSTEM_NAMESPACE}~1birch/outputs/5");
    db.wait(|it| it.pointer(&seen).is_some());
    let needs = json!([{"kind": "Deployable", "name": "db"}]);
    let shop = deploy(&t.hub, "shop", named(&["ash"]), note("one"), needs);
    ready(&shop);
    assert_eq!(copied(), ["address", "login"]);

    shop.patch(
        "spec: {acceptedOutputs: [{kind: Job, name: seed}, {kind: ServiceAccount, outputOf: cache}]}",
    );
    t.ash.object("Job", "seed").appears();
    assert_eq!(copied(), ["address", "login", "seed"]);
}

#[test]
fn a_secret_made_in_one_member_reaches_a_consumer_in_another() {
    let t = shared_with_pods();
    let login = t.birch.apply(json!({
        "kind": "Secret",
        "metadata": {"name": "db-login", "labels": {hybrid::OUTPUT_OF_LABEL: "db"}},
        "stringData": {"word": "one"},
    }));
    // The sample has the demo's namespace and regions.
    let sample = (std::fs::read_to_string(SAMPLE).unwrap())
        .replace(", namespace: shop", "")
        .replace("us-east", "us")
        .replace("eu-west", "eu");
    let failing = sample.replace(
        "postgres:17",
        &format!("postgres:{}", fedhub_sandbox::BROKEN_IMAGE_TAG),
    );
    let [_, db, shop] = t.hub.apply_all(&failing).try_into().ok().unwrap();
    wait_entry(&db, "birch", "Progressing");
    assert_says(&wait_entry(&shop, "ash", "WaitingForDependency"), "\"db\"");
    t.barrier();
    assert!(!t.ash.object("Deployment", "shop").exists());

    t.hub.apply_all(&sample);
    ready(&shop);
    let produced = wait_entry(&db, "birch", "Healthy");
    assert_eq!(produced["resourceStatus"]["readyReplicas"], 1);
    assert_eq!(
        produced["outputs"],
        json!([{"apiVersion": "v1", "kind": "Secret", "namespace": t.ns, "name": "db-login"}])
    );
    let copy = t.ash.object("Secret", "db-login");
    assert_eq!(
        copy.get()["metadata"]["labels"][hybrid::OUTPUT_OF_LABEL],
        Value::Null
    );
    login.patch("stringData: {word: two}");
    copy.wait_for("/data/word", "dHdv");

    // Beside its maker, a consumer uses the original.
    let original = login.get();
    shop.patch("spec: {placement: {deployers: [{name: birch}]}}");
    ready(&shop);
    copy.disappears();
    shop.delete().disappears();
    assert_eq!(login.get(), original);
}
