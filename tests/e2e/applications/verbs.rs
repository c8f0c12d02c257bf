//! `fedhub apply`, and the other verbs on what it makes.

use fedhub_sandbox::{AuditedRequest, Login};

use super::*;
use crate::scheduling::kit::{Scheduled, assert_has};

/// The lines of JSON that `-f` reads as these objects.
fn stream(objects: &[Value]) -> String {
    objects.iter().map(|it| format!("{it}\n")).collect()
}

/// Runs `fedhub` in the namespace of `hub`, with `objects` as standard input.
#[track_caller]
fn ask(hub: &Kube, kubeconfig: &Value, words: &str, objects: &[Value]) -> Output {
    let mut command = fedhub();
    command.args(words.split(' ')).args(["-n", &hub.ns]);
    command.args(["--kubeconfig", &scratch_file(kubeconfig)]);
    run(command, &stream(objects))
}

/// The kubeconfig of someone who has only what fedhub adds to `view` and `edit`, in one namespace.
fn tenant(hub: &Kube) -> Value {
    let roles = include_str!("../../../config/rbac/tenants.yaml");
    let roles = fedhub_manifest::Manifests::parse("tenants.yaml", roles.as_bytes()).objects;
    let rules = roles.iter().flat_map(|it| it.value()["rules"].as_array());
    let rules = Vec::from_iter(rules.flatten());
    let metadata = json!({"name": "tenant"});
    let account = hub.apply(json!({"kind": "ServiceAccount", "metadata": metadata}));
    hub.apply(json!({"kind": "Role", "metadata": metadata, "rules": rules}));
    hub.apply(json!({
        "kind": "RoleBinding",
        "metadata": metadata,
        "roleRef": {"kind": "Role", "name": "tenant"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": hub.ns}],
    }));
    let path = format!("{}/token", account.path());
    let answer = hub.request("POST", &path, json!({"spec": {}})).unwrap();
    let mut kubeconfig = hub.hub_kubeconfig(Login::Token);
    kubeconfig["users"][0]["user"] = json!({"token": answer["status"]["token"]});
    let status = || ask(hub, &kubeconfig, "status app", &[]);
    eventually("the role to count", status, |it| it.code == Some(0));
    kubeconfig
}

fn administrator(hub: &Kube) -> Value {
    hub.hub_kubeconfig(Login::Token)
}

fn pin(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pin"}, "stringData": {"pin": value}})
}

fn header(spec: impl Document) -> Value {
    json!({"apiVersion": "fedhub.io/v1alpha1", "kind": "FederatedApplication", "metadata": {"name": "shop"}, "spec": spec.into_value()})
}

/// No value of `pin` begins otherwise, as text or in Base64.
#[track_caller]
fn assert_no_secret(text: &str) {
    assert!(
        !text.contains("hush-") && !text.contains("aHVzaC"),
        "{text}"
    );
}

#[test]
fn a_tenant_applies_previews_and_undoes() {
    let t = shared();
    let tenant = tenant(&t.hub);
    let ask = |words, objects: &[Value]| ask(&t.hub, &tenant, words, objects);
    let shop = t.hub.object("FederatedApplication", "shop");
    let test_hook = |name| annotated(settings(name, "good"), "helm.sh/hook", "test");
    let first = |hook| {
        [
            settings("web", "good"),
            settings("old", "good"),
            pin("hush-1"),
            test_hook(hook),
        ]
    };

    let said = ask("apply shop -f - --clusters ash,birch --wait", &first("a")).success();
    assert_has(&said, "federatedapplication/shop created");
    assert_eq!(
        in_members(&t, "ConfigMap", "web", MODE),
        json!(["good", "good", null])
    );

    let audit = t.hub.audit();
    assert_has(
        &ask("apply shop -f -", &first("b")).success(),
        "shop unchanged",
    );
    let user = format!("system:serviceaccount:{}:tenant", t.ns);
    assert!(
        !audit
            .requests()
            .iter()
            .any(|it| it.user == user && it.is_write())
    );

    let overrides = "overrides: [{target: {name: web}, clusterName: birch, clusterOverrides: [{path: /data/mode, value: best}]}]";
    let second = [header(overrides), settings("web", "better"), pin("hush-2")];
    let shown = ask("apply shop -f - --dry-run", &second).success();
    assert_has(&shown, "~ /data/mode: \"good\" -> \"best\"");
    assert_has(&shown, &format!("REMOVE ConfigMap {}/old", t.ns));
    assert_has(&shown, "0 to create, 4 to update, 2 to remove");
    assert_no_secret(&shown);
    assert_eq!(shop.get()["metadata"]["generation"], 1);
    assert_eq!(t.hub.list("ApplicationContent").len(), 1);

    ask("apply shop -f - --wait", &second).success();
    ask("rollout status app/shop", &[]).success();
    assert_eq!(
        in_members(&t, "ConfigMap", "web", MODE),
        json!(["better", "best", null])
    );
    assert!(!t.ash.object("ConfigMap", "old").exists());
    let shown = ask("rollout history fapp/shop --revision 2", &[]).success();
    assert_has(&shown, "mode: better");
    assert_no_secret(&shown);

    assert_has(
        &ask("rollout undo application/shop", &[]).success(),
        "returned to revision 1",
    );
    ask("wait federatedapplication/shop", &[]).success();
    assert_eq!(
        in_members(&t, "ConfigMap", "old", MODE),
        json!(["good", "good", null])
    );
    let history: Value =
        serde_json::from_str(&ask("rollout history app/shop -o json", &[]).success()).unwrap();
    let revisions = history["revisions"].as_array().unwrap().iter();
    let revisions = revisions.map(|it| json!([it["number"], it["current"], it["appliedBy"]]));
    assert_eq!(
        json!(Vec::from_iter(revisions)),
        json!([[1, true, user], [2, false, user]])
    );
}

#[test]
fn bad_input_is_refused_in_its_place_and_nothing_is_written() {
    let t = shared();
    let admin = administrator(&t.hub);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "reader"}});
    let nowhere = "overrides: [{clusterName: ash, clusterOverrides: [{path: /no/such, value: 1}]}]";
    for (second, cause) in [
        (role, "<stdin>:2:1: Role \"reader\": applications in"),
        (
            settings("web", "better"),
            "<stdin>:2:1: ConfigMap \"web\": it is there twice",
        ),
        (
            merged(server("web"), "spec: {replicas: many}"),
            "Deployment \"web\": spec.replicas: must be",
        ),
        (
            annotated(job("tidy", "kiosk:1"), "helm.sh/hook", "pre-delete"),
            "the hook \"pre-delete\"",
        ),
        (header(nowhere), "has no key \"no\" (for ash)"),
        (
            merged(header("{}"), "kind: FederatedAplication"),
            "did you mean FederatedApplication",
        ),
        (header("placment: {}"), "did you mean \"placement\""),
    ] {
        let objects = [settings("web", "good"), second];
        assert_has(
            &ask(&t.hub, &admin, "apply shop -f - --all-clusters", &objects).failure(),
            cause,
        );
    }
    let many = Vec::from_iter((0..5001).map(|it| settings(&format!("web-{it}"), "good")));
    for (words, objects, cause) in [
        ("--all-clusters", &many[..], "more than the limit of 5000"),
        ("--all-clusters", &[], "the input holds no object"),
        ("--all-clusters", &[header("{}")], "pass the manifests too"),
        (
            "--clusters oak",
            &many[..1],
            "there is no cluster named \"oak\"",
        ),
    ] {
        assert_has(
            &ask(&t.hub, &admin, &format!("apply shop -f - {words}"), objects).failure(),
            cause,
        );
    }
    assert!(t.hub.list("ApplicationContent").is_empty());
    assert!(t.hub.list("FederatedApplication").is_empty());
}

#[test]
fn a_first_run_federates_its_namespace_or_says_how() {
    let t = shared();
    let objects = [settings("web", "good")];
    let words = "apply shop -f - --selector region=eu --wait";

    let closed = t.hub.create_namespace(&format!("{}-closed", t.ns));
    let refusal = ask(&closed, &tenant(&closed), words, &objects).failure();
    assert_has(
        &refusal,
        &format!("`fedhub federate namespace {}`", closed.ns),
    );
    assert!(closed.list("ApplicationContent").is_empty());

    let new = t.hub.within(&format!("{}-new", t.ns));
    let admin = administrator(&t.hub);
    let unplaced = ask(&new, &admin, "apply shop -f -", &objects).failure();
    assert_has(&unplaced, "is not federated yet, so it needs clusters");
    let shown = ask(
        &new,
        &admin,
        "apply shop -f - --selector region=eu --dry-run",
        &objects,
    )
    .success();
    assert_has(&shown, &format!("create ConfigMap {}/web", new.ns));
    assert!(!new.object("Namespace", &new.ns).exists());
    ask(&new, &admin, words, &objects).success();
    let has_copy = |member: &Kube| member.within(&new.ns).object("ConfigMap", "web").exists();
    assert_eq!(t.members().map(has_copy), [true, false, true]);
    let wider = ask(&new, &admin, "apply shop -f - --all-clusters", &objects);
    assert_has(&wider.stderr, "keeps the application out of birch");
}

#[test]
fn what_is_printed_for_git_is_previewed_and_explained() {
    let t = shared();
    let admin = administrator(&t.hub);
    let ask = |words: &str, objects: &[Value]| ask(&t.hub, &admin, words, objects);
    let for_git = |objects: &[Value]| {
        scratch_file(ask("apply shop -f - --clusters ash -o yaml", objects).success())
    };
    // This kind is not enabled.
    let policy = |app| json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "web"}, "spec": {"podSelector": {"matchLabels": {"app": app}}}});
    let label = header(
        "overrides: [{clusterOverrides: [{op: merge, path: /metadata, value: {labels: {team: fruit}}}]}]",
    );
    let first = for_git(&[
        label.clone(),
        policy("a"),
        pin("hush-1"),
        volume_claim("data"),
    ]);
    let second = for_git(&[label, policy("b"), pin("hush-2")]);

    ask(&format!("validate --strict -f {first}"), &[]).success();
    let rendered = ask(&format!("render -f {first}"), &[]).success();
    assert_has(&rendered, "kind: NetworkPolicy");
    assert_no_secret(&rendered);
    t.hub.kubectl(&["apply", "-f", &first]).success();
    let shop = t.hub.object("FederatedApplication", "shop");
    shop.propagated();

    for live in ["", " --live"] {
        let same = ask(&format!("diff -f {first}{live}"), &[]);
        assert_eq!(same.success(), "");
        let shown = ask(&format!("diff -f {second}{live}"), &[]);
        assert_eq!(shown.code, Some(1), "{shown:?}");
        assert_has(
            &shown.stdout,
            "~ /spec/podSelector/matchLabels/app: \"a\" -> \"b\"",
        );
        assert_has(
            &shown.stdout,
            &format!("REMOVE PersistentVolumeClaim {}/data (held)", t.ns),
        );
        assert_no_secret(&shown.stdout);
    }

    t.hub.kubectl(&["apply", "-f", &second]).success();
    shop.wait_code("ash", "RemovalHeld");
    assert_has(
        &ask("status app/shop", &[]).success(),
        "persistentvolumeclaims/data in ash: ",
    );
    let explained = ask("explain app/shop", &[]).success();
    assert_has(&explained, "merge /metadata, on 2 resources");
    assert_has(&explained, "2 of 2 ready, 1 held");
    // Other tests hold removals too, so none is approved here.
    let held = t.hub.fedhub(&["approve", "ash", "--dry-run"]).success();
    assert_has(
        &held,
        &format!(
            "FederatedApplication {}/shop\n  PersistentVolumeClaim data",
            t.ns
        ),
    );
}

#[test]
fn refused_content_fails_the_rollout_and_undo_returns_to_what_runs() {
    let t = shared();
    let admin = administrator(&t.hub);
    let ask = |words| ask(&t.hub, &admin, words, &[]);
    let shop = application(&t.hub, "shop", &[settings("web", "<good>")], "{}");
    shop.ready();
    set_resources(&shop, &[settings("web", "<better>")]).ready();
    set_resources(&shop, &[settings("web", "a"), settings("web", "b")]);
    assert_has(
        &ask("rollout status app/shop").failure(),
        "it is there twice",
    );

    assert_has(
        &ask("rollout undo app/shop").success(),
        "returned to revision 2",
    );
    let restored = shop.ready();
    assert_eq!(restored["status"]["rollout"]["revision"], "2");
    assert_eq!(
        restored["spec"]["resources"],
        json!([settings("web", "<better>")])
    );

    t.hub.apply(settings("web", "plain"));
    shop.edit("{resources: null, resourceSelectors: [{kind: ConfigMap}]}")
        .ready();
    let explained = ask("explain app/shop").success();
    assert!(!explained.contains("note:"), "{explained}");
    assert_has(&ask("rollout undo app/shop").failure(), "`helm rollback`");
}

#[test]
fn a_first_run_that_fails_leaves_no_content() {
    let t = shared();
    let (proxy, objects) = (Proxy::to(&t.hub), [settings("web", "good")]);
    proxy.intercept(|method, path| {
        let creates = method == "POST" && path.contains("/federatedapplications");
        (creates && !path.contains("dryRun")).then_some(Fault::Status(500))
    });
    let audit = t.hub.audit();
    let failed = ask(&t.hub, &proxy.kubeconfig(), "apply shop -f -", &objects).failure();
    assert_has(&failed, "goes to every cluster");
    assert_has(&failed, "cannot write federatedapplication/shop");
    let is_part =
        |it: &AuditedRequest| it.resource == "applicationcontents" && it.namespace == t.ns;
    assert!(
        audit
            .requests()
            .iter()
            .any(|it| is_part(it) && it.verb == "create")
    );
    assert!(t.hub.list("ApplicationContent").is_empty());
}

#[test]
fn a_dry_run_compares_with_what_each_cluster_runs() {
    let t = shared();
    let (tenant, admin) = (tenant(&t.hub), administrator(&t.hub));
    let stages = "rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {region: eu}}}, {name: rest, manual: true}]}";
    let first = [
        header(stages),
        settings("web", "good"),
        settings("old", "good"),
    ];
    ask(
        &t.hub,
        &admin,
        "apply shop -f - --clusters ash,birch --wait",
        &first,
    )
    .success();
    ask(
        &t.hub,
        &tenant,
        "apply shop -f -",
        &[settings("web", "better")],
    )
    .success();
    let shop = t.hub.object("FederatedApplication", "shop");
    shop.wait_phase("AwaitingPromotion");

    for user in [&admin, &tenant] {
        let shown = ask(
            &t.hub,
            user,
            "apply shop -f - --dry-run",
            &[settings("web", "best")],
        )
        .success();
        let (_, in_birch) = shown.split_once("cluster birch").unwrap();
        assert_has(in_birch, "\"good\" -> \"best\"");
        assert_has(in_birch, &format!("REMOVE ConfigMap {}/old", t.ns));
        assert_has(&shown, "\"better\" -> \"best\"");
    }
    let misspelt = [
        header(stages.replace(
            "manual: true",
            "clusterSelector: {matchLabels: {region: su}}",
        )),
        settings("web", "best"),
    ];
    let warnings = ask(&t.hub, &admin, "apply shop -f - --dry-run", &misspelt).stderr;
    assert_has(&warnings, "stage \"rest\" matches no cluster");
    assert!(!warnings.contains("\"canary\" matches no"), "{warnings}");
    let status = ask(&t.hub, &admin, "status configmap/web", &[]).success();
    assert_has(&status, "federatedapplication/shop");
    ask(&t.hub, &tenant, "rollout promote app/shop", &[]).success();
    shop.wait_phase("Complete");
}
