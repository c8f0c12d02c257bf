use http::Response;
use serde_json::json;

use crate::{ApiError, Refusal};

fn refusal(code: u16, content_type: &str, body: impl ToString) -> ApiError {
    let response = Response::builder()
        .status(code)
        .header("content-type", content_type);
    ApiError::Refused(Refusal::from_response(
        &response.body(body.to_string().into()).unwrap(),
    ))
}

#[test]
fn refusals_are_sorted_into_passing_faults_and_refused_applies() {
    for (code, message, transient, apply_refused) in [
        (500, "etcdserver: leader changed", true, false),
        (
            500,
            "failed to create typed patch object (n/a; v1, Kind=Pod)",
            false,
            true,
        ),
        (
            500,
            "failed to create typed live object (n/a; v1, Kind=Pod)",
            false,
            true,
        ),
        (
            500,
            "failed to convert live object (n/a; v1, Kind=Pod) to smd typed",
            false,
            true,
        ),
        (422, "field is immutable", false, true),
        (429, "slow down", true, false),
        (409, "the object has been modified", false, false),
        (403, "failed to create typed", false, false),
    ] {
        let error = refusal(code, "application/json", json!({"message": message}));
        assert_eq!(
            (error.is_transient(), error.is_apply_refused()),
            (transient, apply_refused),
            "{error}"
        );
    }
}

#[test]
fn redaction_keeps_only_the_code_reason_and_fields() {
    let causes = json!([{"field": "data[b]", "message": "hunter2"}, {"field": "data[a]"}]);
    let status =
        json!({"reason": "Invalid", "message": "bad value hunter2", "details": {"causes": causes}});
    let error = refusal(422, "application/json", status);
    assert_eq!(error.to_string(), "Invalid (422): bad value hunter2");
    assert_eq!(error.redacted(), "Invalid (422) at data[a], data[b]");

    let from_webhook = refusal(
        400,
        "application/json",
        json!({"reason": "hunter2 is weak"}),
    );
    assert_eq!(from_webhook.redacted(), "Refused (400)");
}

#[test]
fn a_gateways_page_is_not_quoted() {
    let page = refusal(502, "text/html", "<html>request 8f3a</html>");
    assert_eq!(page.to_string(), "BadGateway (502)");
    let plain = refusal(404, "text/plain; charset=utf-8", "404 page not found\n");
    assert_eq!(plain.to_string(), "NotFound (404): 404 page not found");
}
