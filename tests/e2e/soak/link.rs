//! A hub process's way to one API server, and what can go wrong with it.

use std::sync::Mutex;

use fastrand::Rng;
use fedhub_sandbox::Login;

use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Line(Line),
    /// Requests get 429, 500 or 503 at random, and new watches 410.
    Refusals,
    ExpiredWatches,
}

impl Flaw {
    pub const ALL: [Self; 6] = [
        Self::Line(Line::Cut),
        Self::Line(Line::Stalled),
        Self::Line(Line::Lossy),
        Self::Line(Line::Lagging),
        Self::Refusals,
        Self::ExpiredWatches,
    ];
}

pub struct Link {
    pub kubeconfig: Value,
    wire: Wire,
    /// Without one, the hub speaks TLS and HTTP/2 with the server itself.
    proxy: Option<Proxy>,
}

impl Link {
    pub fn to(cluster: &Kube, rng: &mut Rng) -> Self {
        let login = rng.choice([Login::Token, Login::Certificate]).unwrap();
        let proxy = (rng.u8(..3) > 0).then(|| Proxy::to(cluster));
        let mut kubeconfig =
            (proxy.as_ref()).map_or_else(|| cluster.hub_kubeconfig(login), Proxy::kubeconfig);
        let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
        let (scheme, address) = server.as_str().unwrap().split_once("://").unwrap();
        let wire = Wire::to(address.parse().unwrap());
        *server = format!("{scheme}://{}", wire.address).into();
        Self {
            kubeconfig,
            wire,
            proxy,
        }
    }

    /// Returns the flaw that it now has, since only a proxy can forge an answer.
    pub fn spoil(&self, flaw: Flaw, rng: &mut Rng) -> Flaw {
        match (flaw, &self.proxy) {
            (Flaw::Line(line), _) => self.wire.set(line),
            (_, None) => return self.spoil(Flaw::Line(Line::Lossy), rng),
            (Flaw::ExpiredWatches, Some(proxy)) => proxy.expire_watches(),
            (Flaw::Refusals, Some(proxy)) => {
                let dice = Mutex::new(rng.fork());
                proxy.intercept(move |_, path| match dice.lock().unwrap().u8(..8) {
                    0 => Some(Fault::RetryAfter(1)),
                    1 => Some(Fault::Status(500)),
                    2 => Some(Fault::Status(503)),
                    3 if path.contains("watch=") => Some(Fault::Status(410)),
                    _ => None,
                });
                // So that lists and watches meet the refusals too.
                proxy.expire_watches();
            }
        }
        flaw
    }

    pub fn mend(&self) {
        self.wire.set(Line::Sound);
        if let Some(proxy) = &self.proxy {
            proxy.intercept(|_, _| None);
        }
    }

    /// Its credentials stop working.
    pub fn revoke(&self) {
        match &self.proxy {
            Some(proxy) => proxy.intercept(|_, _| Some(Fault::Status(401))),
            None => self.wire.set(Line::Cut),
        }
    }
}
