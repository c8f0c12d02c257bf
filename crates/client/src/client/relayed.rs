//! Telling a member's "not found" from that of the hub in front of it.
//!
//! While a gateway is not registered, the hub's API server answers 404 to all its paths. A caller
//! would conclude that the member has no such object, or that a namespace is empty.

use futures::FutureExt;
use http::StatusCode;

use super::transport::Transport;
use crate::ApiError;
use crate::gateway::MEMBER_HEADER;

/// Marks a request that goes through a gateway.
#[derive(Clone)]
pub(super) struct Relayed;

pub(super) fn vouch(transport: Transport) -> Transport {
    Transport::of_boxed(move |request| {
        if request.extensions().get::<Relayed>().is_none() {
            return transport.send(request);
        }
        let vouched = transport.send(request).map(|answer| {
            let response = answer?;
            if response.status() == StatusCode::NOT_FOUND
                && !response.headers().contains_key(MEMBER_HEADER)
            {
                let cause = "the hub's gateway is not running, or does not know this member";
                return Err(ApiError::Transport(cause.to_owned()).into());
            }
            Ok(response)
        });
        vouched.boxed()
    })
}
