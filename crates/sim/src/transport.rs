//! The way of one request from a hub process to a cluster, and back.

use std::sync::Arc;
use std::time::Duration;

use fedhub_client::{ApiError, Body, Network, Request, Transport};
use futures::StreamExt;
use futures::channel::mpsc::unbounded;
use http::Response;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use tokio::time::{Instant, sleep, sleep_until};
use tower::BoxError;

use crate::links::{Condition, LONGEST_DELAY, ProcessId, Watch};
use crate::model::Actor;
use crate::server::http::{Call, Reply, expired, refusal};
use crate::world::{Shared, World};

/// More than ten times what a run takes.
const MOST_REQUESTS: u64 = 50_000;

/// The network as one process has it. A cluster's address is `https://NAME`.
pub fn network(world: &Shared, process: ProcessId) -> Network {
    let world = world.clone();
    Network::Simulated(Arc::new(move |address| {
        let cluster = *world
            .lock()
            .clusters
            .get_key_value(address.host().unwrap())
            .unwrap()
            .0;
        let link = Link {
            world: world.clone(),
            process,
            cluster,
        };
        Transport::new(move |request| link.clone().send(request))
    }))
}

#[derive(Clone)]
struct Link {
    world: Shared,
    process: ProcessId,
    cluster: &'static str,
}

fn broken(cause: &str) -> ApiError {
    ApiError::Transport(cause.to_owned())
}

impl Link {
    async fn send(self, request: Request) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let Ok(body) = body.collect().await;
        let call = Call::new(&head, body.to_bytes());
        if !self.leaves(&call) {
            return Err(broken("the process has ended").into());
        }
        // A write that has left arrives, whatever becomes of its sender.
        let response = match call.is_write() {
            true => tokio::spawn(self.exchange(call)).await.unwrap(),
            false => self.exchange(call).await,
        };
        Ok(response?)
    }

    fn leaves(&self, call: &Call) -> bool {
        let mut world = self.world.lock();
        if world.links.ended.contains(&self.process) {
            return false;
        }
        world.links.requests += 1;
        if world.links.requests == MOST_REQUESTS {
            world.model.violations.push(format!(
                "busy loop: {} {} in {}",
                call.method, call.path, self.cluster
            ));
        }
        if !call.is_write() {
            return true;
        }
        world.model.note_write_request(self.cluster, call);
        if world.links.crash_after == Some(0) {
            world.tell(format!(
                "FAULT process {} crashes at {} {}",
                self.process, call.method, call.path
            ));
            world.links.crash_after = None;
            world.links.kill(self.process);
            return world.links.rng.bool();
        }
        world.links.crash_after = world.links.crash_after.map(|left| left - 1);
        true
    }

    async fn exchange(self, call: Call) -> Result<Response<Body>, ApiError> {
        let sent = Instant::now();
        self.travel().await;
        if call.is_write() && sent.elapsed() > LONGEST_DELAY {
            return Err(broken("the connection timed out"));
        }
        let response = self.serve(&mut self.world.lock(), call);
        self.travel().await;
        if self
            .world
            .lock()
            .links
            .strikes(self.process, self.cluster, Condition::LosingAnswers)
        {
            return Err(broken("the connection was reset"));
        }
        response
    }

    async fn travel(&self) {
        let arrival = self
            .world
            .lock()
            .links
            .arrival(self.process, self.cluster, None);
        sleep_until(arrival).await;
    }

    fn serve(&self, world: &mut World, call: Call) -> Result<Response<Body>, ApiError> {
        let (process, cluster) = (self.process, self.cluster);
        let kind = call.key.as_ref().map(|key| key.kind);
        for trouble in world.links.troubles(process, cluster) {
            match trouble.condition {
                Condition::Down => return Err(broken("the connection was refused")),
                Condition::Refusing(code) if world.links.rng.bool() => {
                    return Ok(respond(refusal(code)));
                }
                Condition::FailingLists(failing)
                    if call.is_list() && kind == Some(failing) && world.links.rng.u8(..4) > 0 =>
                {
                    return Ok(respond(refusal(500)));
                }
                _ => {}
            }
        }
        if call.is_watch() {
            return Ok(self.watch(world, call));
        }
        world
            .model
            .note_read(process, cluster, &call, &world.clusters);
        let actor = Actor::Hub(process);
        if world.links.strikes(process, cluster, Condition::Repeating) {
            world.act(actor, cluster, |server| server.answer(&call));
        }
        let reply = world.act(actor, cluster, |server| server.answer(&call));
        if call.is_write() && reply.0 != 200 {
            world.tell(format!(
                "{actor:<8}{cluster:<6}{} {}: refused with {}",
                call.method, call.path, reply.0
            ));
        }
        Ok(respond(crate::load::fill_in(world, cluster, &call, reply)))
    }

    fn watch(&self, world: &mut World, call: Call) -> Response<Body> {
        let server = &world.clusters[self.cluster];
        let Some(missed) = server.changes_after(call.number("resourceVersion").unwrap()) else {
            return respond((200, expired()));
        };
        let timeout = Duration::from_secs(call.number("timeoutSeconds").unwrap());
        let (deliveries, lines) = unbounded();
        let watch = Watch {
            process: self.process,
            cluster: self.cluster,
            call,
            deliveries,
        };
        world.links.open(watch, missed);
        let frames = lines.then(async |(at, line)| {
            sleep_until(at).await;
            line.map(Frame::data)
                .ok_or_else(|| broken("the connection was reset"))
        });
        Response::new(StreamBody::new(frames.take_until(sleep(timeout))).boxed_unsync())
    }
}

fn respond((code, body): Reply) -> Response<Body> {
    let response = Response::builder().status(code).header("retry-after", "1");
    response
        .body(
            Full::new(body)
                .map_err(|never| match never {})
                .boxed_unsync(),
        )
        .unwrap()
}
