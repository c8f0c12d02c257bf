//! `fedhub dashboard` and its API. The pages themselves are tested in `tests/browser`.

mod access;
mod api;
mod applications;
mod chart;

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use fedhub_sandbox::{Login, Process};
use http::{Request, Response};

use crate::harness::*;

/// A `fedhub dashboard` process, which is killed when this is dropped.
pub struct Dashboard {
    url: String,
    /// The token that it printed, which is empty under `--auth token`.
    pub token: String,
    process: Process,
}

impl Dashboard {
    pub fn start(hub: &Kube, args: &[&str]) -> Self {
        Self::start_as(&hub.hub_kubeconfig(Login::Token), args)
    }

    fn start_as(kubeconfig: &Value, args: &[&str]) -> Self {
        let mut command = fedhub();
        command.args(["dashboard", "--listen=127.0.0.1:0", "--kubeconfig"]);
        command.arg(scratch_file(kubeconfig)).args(args);
        let process = sandbox().spawn(&unique("dashboard"), &mut command).unwrap();
        let printed = eventually_some("an address", || {
            let log = process.log();
            Some(log.split_once("is at ")?.1.split_once('\n')?.0.to_owned())
        });
        let (url, query) = printed.rsplit_once('/').unwrap();
        let dashboard = Self {
            url: url.to_owned(),
            token: query.trim_start_matches("?token=").to_owned(),
            process,
        };
        let look = || dashboard.get("/readyz", "").0;
        eventually("the dashboard to load", look, |status| *status == 200);
        dashboard
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let mut request = Request::builder().method(method);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.uri(format!("{}{path}", self.url)).body(body);
        let config = ureq::Agent::config_builder().http_status_as_error(false);
        let config = config.timeout_global(Some(Duration::from_secs(120)));
        let agent = config.proxy(None).build().new_agent();
        agent.run(request.unwrap()).unwrap()
    }

    fn get(&self, path: &str, token: &str) -> (u16, Value) {
        let bearer = format!("Bearer {token}");
        let answer = self.send("GET", path, &[("authorization", &bearer)], "");
        let status = answer.status().as_u16();
        let text = answer.into_body().read_to_string().unwrap();
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    /// The first successful answer below `/api/v1` that is accepted.
    #[track_caller]
    pub fn wait(&self, path: &str, token: &str, accept: impl Fn(&Value) -> bool) -> Value {
        let look = || self.get(&format!("/api/v1{path}"), token);
        eventually(path, look, |(status, body)| *status == 200 && accept(body)).1
    }

    /// The names of the server-sent events, as they come.
    fn events(&self, token: &str) -> impl Iterator<Item = String> + use<> {
        let bearer = format!("Bearer {token}");
        let answer = self.send("GET", "/api/v1/changes", &[("authorization", &bearer)], "");
        let body: Box<dyn Read> = Box::new(answer.into_body().into_reader());
        let lines = BufReader::new(body).lines().map(Result::unwrap);
        lines.filter_map(|line| Some(line.strip_prefix("event: ")?.to_owned()))
    }
}

type Answer = Response<ureq::Body>;

/// One field of each item of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item[field].as_str().unwrap()).collect()
}

/// A token for a service account that exists.
fn token(cluster: &Kube, account: &str) -> String {
    let path = cluster.object("ServiceAccount", account).path() + "/token";
    let answer = cluster.request("POST", &path, json!({"spec": {}})).unwrap();
    answer["status"]["token"].as_str().unwrap().to_owned()
}
