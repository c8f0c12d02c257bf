//! The endpoints on `--listen`.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Whether the hub has loaded its own objects, or else what it is waiting for.
pub(crate) type Readiness = Result<(), String>;

pub(crate) async fn serve(
    listener: TcpListener,
    ready: watch::Receiver<Readiness>,
) -> std::io::Result<()> {
    tracing::info!(address = %listener.local_addr()?, "listening");
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .with_state(ready);
    axum::serve(listener, routes).await
}

async fn readyz(State(ready): State<watch::Receiver<Readiness>>) -> (StatusCode, String) {
    match &*ready.borrow() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    }
}
