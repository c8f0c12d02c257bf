use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::{Value, json};

use super::mock::{Mock, Reply, Seen, busy, reply, stalled, streamed};
use super::{BRIEF, soon};
use crate::client::Limits;
use crate::{Client, WatchEvent, WatchRequest};

const LISTED: [&str; 3] = ["Listing", "Page(1)", "Synced"];

fn thing(version: &str) -> Value {
    json!({"metadata": {"namespace": "shop", "name": "a,b", "uid": "1", "resourceVersion": version}})
}

fn page(version: &str, next: &str) -> Option<Reply> {
    reply(
        200,
        json!({"metadata": {"resourceVersion": version, "continue": next}, "items": [thing(version)]}),
    )
}

fn event(kind: &str, version: &str) -> String {
    format!("{}\n", json!({"type": kind, "object": thing(version)}))
}

fn is_watch(seen: &Seen) -> bool {
    seen.line.contains("watch=true")
}

fn watch(client: &Client) -> BoxStream<'static, WatchEvent> {
    client.watch(WatchRequest {
        path: "/things".into(),
        ..WatchRequest::default()
    })
}

async fn expect(events: &mut BoxStream<'static, WatchEvent>, expected: &[&str]) {
    let next = events
        .take(expected.len())
        .map(|event| format!("{event:?}"));
    assert_eq!(soon(next.collect::<Vec<_>>()).await, expected);
}

#[tokio::test]
async fn pages_then_watches_and_resumes_silently() {
    let server = Mock::start(|seen| match seen.index {
        0 => page("5", "a+b="),
        1 => reply(
            200,
            json!({"metadata": {"resourceVersion": "5"}, "items": null}),
        ),
        2 => reply(200, event("ADDED", "6") + &event("DELETED", "7")),
        3 | 5 => page("9", ""),
        4 => reply(200, event("BOOKMARK", "9") + r#"{"type": "ADDED", "obj"#),
        6 => stalled(event("MODIFIED", "10")),
        _ => reply(200, ""),
    })
    .await;
    let client = server.client();
    let mut events = client.watch(WatchRequest {
        path: "/things".into(),
        label_selector: Some("a=b&c".into()),
        field_selector: Some("d".into()),
        metadata_only: true,
    });
    expect(
        &mut events,
        &[
            "Listing", "Page(1)", "Page(0)", "Synced", "Changed", "Removed", "Changed",
        ],
    )
    .await;

    let seen = server.seen();
    let selection = "GET /things?labelSelector=a%3Db%26c&fieldSelector=d&";
    assert_eq!(seen[0].line, format!("{selection}limit=250"));
    assert_eq!(
        seen[1].line,
        format!("{selection}limit=250&continue=a%2Bb%3D")
    );
    for (request, version) in seen[2..].iter().step_by(2).zip([5, 7, 9]) {
        let expected =
            format!("{selection}watch=true&allowWatchBookmarks=true&resourceVersion={version}&");
        assert!(request.line.starts_with(&expected), "{}", request.line);
    }
    assert_eq!(
        seen[3].line,
        "GET /namespaces/shop/things?fieldSelector=metadata.name%3Da%5C%2Cb"
    );
    let accept = |index: usize| seen[index].headers["accept"].to_str().unwrap();
    assert!(
        accept(0).contains("PartialObjectMetadataList;")
            && accept(2).contains("PartialObjectMetadata;")
    );

    client.get("/x").await.unwrap();
    assert_eq!(
        server.seen()[7].peer,
        seen[6].peer,
        "a member has one connection"
    );
}

/// A server that lists the thing at version 5, has a bookmark at 7 and then a change at 8, and
/// gives this answer to a watch that has been cut.
async fn answering(code: u16, version: &str, items: Value) -> Mock {
    let answer = json!({"metadata": {"resourceVersion": version}, "items": items});
    Mock::start(move |seen| match seen.line.as_str() {
        "GET /things?limit=250" => page("5", ""),
        line if line.contains("resourceVersion=5&") => {
            stalled(event("MODIFIED", "6") + &event("BOOKMARK", "7"))
        }
        line if line.contains("resourceVersion=7&") => stalled(event("DELETED", "8")),
        _ => reply(code, &answer),
    })
    .await
}

#[tokio::test]
async fn a_cut_watch_resumes_only_in_the_history_that_it_left() {
    let mut namesake = thing("9");
    namesake["metadata"]["uid"] = "2".into();
    for (case, code, version, items, expected) in [
        ("the same", 200, "7", json!([thing("6")]), "Removed"),
        ("changed since", 200, "9", json!([thing("9")]), "Removed"),
        ("restored", 200, "6", json!([thing("6")]), "Listing"),
        (
            "restored and past",
            200,
            "99",
            json!([thing("5")]),
            "Listing",
        ),
        ("restored without it", 200, "99", json!([]), "Listing"),
        ("swapped", 200, "99", json!([namesake]), "Listing"),
        ("opaque versions", 200, "x", json!([thing("6")]), "Listing"),
        ("question refused", 404, "7", json!([]), "Listing"),
        ("down", 502, "7", json!([]), "Failed(BadGateway (502))"),
    ] {
        let server = answering(code, version, items).await;
        let mut events = watch(&server.client());
        expect(&mut events, &[&LISTED[..], &["Changed"]].concat()).await;
        server.port.cut();
        let next = soon(events.next()).await.unwrap();
        assert_eq!(format!("{next:?}"), expected, "{case}");
    }
}

#[tokio::test]
async fn a_cut_watch_fails_if_its_server_has_gone() {
    let server = answering(200, "7", json!([thing("6")])).await;
    let mut events = watch(&server.client());
    expect(&mut events, &[&LISTED[..], &["Changed"]].concat()).await;
    drop(server);
    let next = soon(events.next()).await;
    assert!(matches!(next, Some(WatchEvent::Failed(_))), "{next:?}");
}

#[tokio::test]
async fn one_watch_that_finds_another_history_makes_the_others_list() {
    let server = Mock::start(|seen| match seen.line.as_str() {
        line if line.starts_with("GET /things?watch") => reply(200, ""),
        line if line.contains("watch=true") => stalled(event("MODIFIED", "6")),
        line if line.contains("limit=250") => page("5", ""),
        _ => page("4", ""),
    })
    .await;
    let client = server.client();
    let mut others = client.watch(WatchRequest {
        path: "/others".into(),
        ..WatchRequest::default()
    });
    expect(&mut others, &[&LISTED[..], &["Changed"]].concat()).await;
    expect(&mut watch(&client), &[LISTED, LISTED].concat()).await;
    expect(&mut others, &LISTED).await;
}

#[tokio::test]
async fn an_empty_list_resumes_only_while_it_is_empty() {
    for (items, expected) in [(json!([]), "Changed"), (json!([thing("3")]), "Listing")] {
        let list = |items| {
            reply(
                200,
                json!({"metadata": {"resourceVersion": "5"}, "items": items}),
            )
        };
        let server = Mock::start(move |seen| match seen.index {
            1 => reply(200, ""),
            2 => list(items.clone()),
            _ if is_watch(seen) => stalled(event("ADDED", "6")),
            _ => list(json!([])),
        })
        .await;
        let expected = ["Listing", "Page(0)", "Synced", expected];
        expect(&mut watch(&server.client()), &expected).await;
    }
}

#[tokio::test]
async fn a_watch_that_ends_on_time_is_renewed_unquestioned() {
    let server = Mock::start(|seen| match seen.index {
        0 => page("5", ""),
        1 => {
            let timeout = tokio::time::sleep(Duration::from_millis(1500));
            streamed(200, futures::stream::pending().take_until(timeout))
        }
        _ => stalled(event("ADDED", "6")),
    })
    .await;
    let client = server.client_with(Limits {
        watch: Duration::from_secs(1),
        ..Limits::MEMBER
    });
    expect(&mut watch(&client), &[&LISTED[..], &["Changed"]].concat()).await;
    assert!(is_watch(&server.seen()[2]));
}

#[tokio::test]
async fn watches_that_never_hold_count_as_failed() {
    let server = Mock::start(|seen| match is_watch(seen) {
        true => reply(200, ""),
        false => page("1", ""),
    })
    .await;
    let failure = ["Failed(each watch ends as soon as it begins)"];
    expect(
        &mut watch(&server.client()),
        &[&LISTED[..], &failure].concat(),
    )
    .await;
}

#[tokio::test]
async fn a_forgotten_version_lists_again_without_failing() {
    let server = Mock::start(|seen| match seen.index {
        0 => page("1", "next"),
        1 | 5 => reply(410, ""),
        3 => stalled(format!(
            "{}\n",
            json!({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
        )),
        _ => page("2", ""),
    })
    .await;
    expect(
        &mut watch(&server.client()),
        &[&LISTED[..2], &LISTED, &LISTED, &LISTED].concat(),
    )
    .await;
}

#[tokio::test]
async fn watches_that_start_together_share_a_handshake_and_wait_for_no_answer() {
    let server = Mock::start(|_| None).await;
    let client = server.client();
    let watches = futures::stream::select_all((0..10).map(|_| watch(&client)));
    tokio::select! {
        _ = watches.count() => panic!("the streams ended"),
        _ = server.until_seen(10) => assert_eq!(server.port.connections(), 1),
    }
}

#[tokio::test]
async fn nothing_but_a_list_counts_as_one() {
    let server = Mock::start(|seen| match seen.index {
        0 => reply(403, ""),
        1 => reply(200, json!({"kind": "Status", "metadata": {}})),
        _ => page("1", ""),
    })
    .await;
    let failures = [
        "Failed(Forbidden (403))",
        "Failed(cannot decode the server's answer: it is not a list of objects)",
    ];
    expect(
        &mut watch(&server.client()),
        &[&failures[..], &LISTED].concat(),
    )
    .await;
}

#[tokio::test]
async fn watches_that_end_at_once_are_retried_ever_more_slowly() {
    for code in [200, 403] {
        let server = Mock::start(move |seen| {
            if is_watch(seen) {
                reply(code, "")
            } else {
                page("1", "")
            }
        })
        .await;
        let client = server.client();
        let seen = tokio::select! {
            _ = watch(&client).count() => panic!("the stream ended"),
            seen = server.until_seen(8) => seen,
        };
        let times: Vec<_> = seen
            .iter()
            .filter(|seen| is_watch(seen))
            .map(|seen| seen.at)
            .collect();
        assert!(times[3] - times[2] >= Duration::from_millis(300));
    }
}

#[tokio::test]
async fn a_stalled_list_and_a_silent_watch_time_out() {
    let stalling = Mock::start(|_| stalled("{")).await;
    let client = stalling.client_with(Limits {
        list_page: BRIEF,
        ..Limits::MEMBER
    });
    expect(
        &mut watch(&client),
        &["Failed(no answer from the API server within 200ms)"],
    )
    .await;

    let silent = Mock::start(|seen| {
        if is_watch(seen) {
            stalled("")
        } else {
            page("1", "")
        }
    })
    .await;
    let client = silent.client_with(Limits {
        watch: BRIEF,
        call: BRIEF,
        ..Limits::MEMBER
    });
    let failure = ["Failed(no answer from the API server within 400ms)"];
    expect(
        &mut watch(&client),
        &[&LISTED[..], &failure, &LISTED].concat(),
    )
    .await;
}

#[tokio::test]
async fn marking_down_fails_an_open_watch_once() {
    let server = Mock::start(|seen| {
        if is_watch(seen) {
            stalled(event("ADDED", "2"))
        } else {
            page("1", "")
        }
    })
    .await;
    let client = server.client();
    let mut events = watch(&client);
    expect(&mut events, &[&LISTED[..], &["Changed"]].concat()).await;
    client.set_down(true);
    expect(&mut events, &["Failed(the cluster is not ready)"]).await;
    tokio::time::timeout(BRIEF, events.next())
        .await
        .unwrap_err();
    client.set_down(false);
    expect(&mut events, &LISTED).await;
}

#[tokio::test]
async fn one_throttled_type_does_not_hold_off_calls() {
    let server = Mock::start(|seen| {
        if seen.line == "GET /x" {
            reply(200, "")
        } else {
            busy(429, "3600")
        }
    })
    .await;
    let client = server.client_with(Limits {
        retry_after_cap: Duration::from_secs(3600),
        ..Limits::MEMBER
    });
    let calls = async {
        server.until_seen(1).await;
        for _ in 0..3 {
            soon(client.get("/x")).await.unwrap();
        }
    };
    tokio::select! {
        _ = watch(&client).into_future() => panic!("the list did not wait"),
        () = calls => assert_eq!(server.seen().len(), 4),
    }
}

#[tokio::test]
async fn watches_that_nobody_reads_hold_up_no_call_on_their_connection() {
    let list = r#"{"metadata":{"resourceVersion":"1"},"items":[{}]}"#;
    let event = r#"{"type":"ADDED","object":{"metadata":{"resourceVersion":"2"}}}"#;
    let backlog = format!("{event}\n{}", "x".repeat(3 << 20));
    let server = Mock::start(move |seen| match is_watch(seen) {
        true => stalled(&backlog),
        false => reply(200, list),
    })
    .await;
    let client = server.client();
    let mut unread = Vec::new();
    for _ in 0..12 {
        let mut events = watch(&client);
        expect(&mut events, &LISTED).await;
        assert!(matches!(
            soon(events.next()).await,
            Some(WatchEvent::Changed(_))
        ));
        unread.push(events);
        soon(client.get("/x")).await.unwrap();
    }
    assert_eq!(server.port.connections(), 1);
}

#[tokio::test]
async fn a_probe_outlasts_its_deadline_only_while_a_list_is_arriving() {
    let deadline = Duration::from_millis(300);
    let server = Mock::start(move |seen| {
        let is_list = seen.line.contains("/things");
        // The list never ends, and the probe's answer takes three deadlines.
        let pieces = futures::stream::repeat(" ".to_owned()).then(move |piece| async move {
            tokio::time::sleep(deadline / 30).await;
            piece
        });
        streamed(200, pieces.take(if is_list { usize::MAX } else { 90 }))
    })
    .await;
    let client = server.client();
    let probe = || soon(client.probe("/readyz", "*/*", deadline));
    assert_eq!(
        probe().await.err(),
        Some(crate::ApiError::Timeout(deadline))
    );

    let during_a_list = async {
        server.until_seen(2).await;
        probe().await
    };
    tokio::select! {
        _ = watch(&client).into_future() => panic!("the list has ended"),
        answer = during_a_list => assert!(answer.is_ok()),
    }
}

#[tokio::test]
async fn deep_and_long_objects_pass_through() {
    let nest = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    let object = format!(
        r#"{{"spec":{nest},"data":"{}","metadata":{{"resourceVersion":"2"}}}}"#,
        "x".repeat(3 << 20)
    );
    let list = format!(r#"{{"metadata":{{"resourceVersion":"1"}},"items":[{object}]}}"#);
    let line = format!("{{\"type\":\"ADDED\",\"object\":{object}}}\n");
    let server = Mock::start(move |seen| {
        if is_watch(seen) {
            stalled(&line)
        } else {
            reply(200, &list)
        }
    })
    .await;

    let mut events = watch(&server.client());
    expect(&mut events, &LISTED).await;
    assert!(
        matches!(soon(events.next()).await, Some(WatchEvent::Changed(raw)) if raw.get() == object)
    );
}
