//! The pages' files, which are part of the binary. They hold no data, so anyone may have them.

use axum::Router;
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::failure::Failure;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../web/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "app.js",
    "base.css",
    "dom.js",
    "frame.js",
    "icon.svg",
    "live.js",
    "pages.css",
    "pages/cluster.js",
    "pages/clusters.js",
    "pages/matrix.js",
    "pages/operations.js",
    "pages/overview.js",
    "pages/resource.js",
    "pages/signin.js",
    "parts.css",
    "parts.js",
    "pictures.js",
    "states.js",
];
const SHELL: &str = include_str!("../../web/index.html");
const PAGES: [&str; 6] = [
    "/",
    "/matrix",
    "/resources/{plural}/{namespace}/{name}",
    "/clusters",
    "/clusters/{name}",
    "/operations",
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut routes = Router::new().fallback(absent);
    for page in PAGES {
        routes = routes.route(page, get(async || file(".html", SHELL)));
    }
    for (name, text) in FILES {
        routes = routes.route(
            &format!("/assets/{name}"),
            get(move || async { file(name, text) }),
        );
    }
    routes
}

fn file(name: &str, text: &'static str) -> ([(HeaderName, &'static str); 1], &'static str) {
    let type_ = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    ([(CONTENT_TYPE, type_)], text)
}

async fn absent(uri: Uri) -> Response {
    let hint = "there is no such route; /api/v1/openapi.json lists them";
    match uri.path().starts_with("/api/") {
        true => Failure::new(StatusCode::NOT_FOUND, hint).into_response(),
        false => (StatusCode::NOT_FOUND, file(".html", SHELL)).into_response(),
    }
}
