//! What is done once for all the copies of a rendering has to give what doing it for each would.

use super::*;

fn stored(rendering: &Rendering, server: usize, edit: &str) -> Value {
    let mut live = rendering.manifest(&marks(), None);
    let time = format!("2027-01-0{server}T00:00:00Z");
    let own = json!({"metadata": {
        "uid": format!("uid \"{server}\""), "resourceVersion": server.to_string(), "creationTimestamp": time,
        "managedFields": [{"manager": "fedhub", "operation": "Apply", "time": time}],
    }});
    json_patch::merge(&mut live, &own);
    json_patch::merge(&mut live, &yaml(edit));
    live
}

#[test]
fn a_copy_has_the_same_summary_whichever_copy_came_before_it() {
    let restarted = "template: {spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: '2027-01-01T12:00:00Z'}}}}}";
    let specs = [
        ("ConfigMap", "template: {data: {a: '1'}}"),
        ("Widget", "template: {data: {a: '1'}}"),
        ("Deployment", restarted),
    ];
    let edits = [
        "{}",
        "data: {a: '2'}",
        "data: {time: x}",
        "spec: null",
        "status: {conditions: [{type: Ready, status: 'False'}]}",
        "metadata: {deletionTimestamp: '2027-02-01T00:00:00Z'}",
        "metadata: {labels: {kubefed.io/managed: 'false'}}",
        "metadata: {annotations: {fedhub.io/owner: another}}",
        "metadata: {managedFields: [{manager: kubectl, time: '2027-02-01T00:00:00Z', fieldsV1: {}}]}",
        "metadata: {managedFields: 7, uid: 7, annotations: null}",
    ];
    let copies = Vec::from_iter(edits.iter().flat_map(|edit| [(edit, false), (edit, true)]));
    for (kind, spec) in specs {
        let spec = parse_spec(kind, &yaml(spec));
        let rendering = render(&spec, "ash").unwrap();
        for pair in copies
            .iter()
            .flat_map(|a| copies.iter().map(move |b| [(1, a), (2, b)]))
        {
            let [first, second] = pair.map(|(server, &(edit, collects_status))| {
                let summariser = Summariser {
                    collects_status,
                    ..summariser(spec.target())
                };
                let live = stored(&rendering, server, edit);
                let text = live.to_string();
                let summary = Received::new(&text)
                    .unwrap()
                    .summarise(&summariser, Some(&rendering));
                (summary.unwrap(), live, summariser)
            });
            for (summary, live, summariser) in [first, second] {
                assert_eq!(
                    summary,
                    Observed::of(&live, &summariser, Some(&rendering)),
                    "{live}"
                );
            }
        }
    }
}

#[test]
fn a_copy_s_name_and_marks_are_read_from_its_text() {
    let spec = parse_spec("ConfigMap", &yaml("template: {data: {a: '1'}}"));
    let rendering = render(&spec, "ash").unwrap();
    let text = stored(&rendering, 3, "{}")
        .to_string()
        .replace("web", r"w\u0065b");
    let received = Received::new(&text).unwrap();
    assert_eq!(received.key(&spec.target().resource), *rendering.key());
    assert_eq!(received.resource_version(), "3");
    assert_eq!(
        received.marks(),
        (Some("owner-1".into()), Some(rendering.hash()))
    );
}

#[test]
fn a_shared_body_is_the_manifest_with_each_request_s_marks_and_precondition() {
    let spec = parse_spec("ConfigMap", &yaml("template: {data: {a: '1'}}"));
    let rendering = render(&spec, "ash").unwrap();
    let seen = Version::new("a \"uid\"", "7");
    let later = Marks {
        generation: 2,
        ..marks()
    };
    let held = rendering.apply_body(&marks());
    assert!(Arc::ptr_eq(&held, &rendering.apply_body(&marks())));
    for (marks, seen, precondition) in [
        (marks(), None, json!({"resourceVersion": "1"})),
        (
            later,
            Some(&seen),
            json!({"resourceVersion": "7", "uid": "a \"uid\""}),
        ),
    ] {
        let mut expected = rendering.manifest(&marks, None);
        json_patch::merge(&mut expected["metadata"], &precondition);
        let sent: Value = serde_json::from_slice(&rendering.apply_body(&marks).over(seen)).unwrap();
        assert_eq!(sent, expected);
    }
}
