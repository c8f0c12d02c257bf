//! Members that connect through agents: what an edit and an agent cost, and a change of leader.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use fedhub_api::keys::{SYSTEM_NAMESPACE, TUNNEL_SECRET};
use fedhub_client::{Access, Client, Kubeconfig};
use fedhub_sandbox::{Port, Process, Signal};
use fedhub_tunnel::{Agent, AgentOptions, Invitation, Key, Record};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::figures::Figure;
use crate::fleet::Fleet;
use crate::load::{Kind, Way, in_parallel};
use crate::rig::{Rig, Server, until_polling};
use crate::simulated::Simulated;
use crate::usage::peak_mebibytes;

/// Each scrape costs the hub time that grows with its fleet.
const SCRAPE: Duration = Duration::from_millis(500);

pub async fn run(agents: usize, objects: usize) {
    let direct = real_members(objects, false).await;
    let tunnelled = real_members(objects, true).await;
    (tunnelled.times(direct)).judge("an edit through agents against a direct one", 1.3);
    handover(agents).await;
}

/// The time for one edit to reach five.
async fn real_members(objects: usize, is_tunnelled: bool) -> Figure {
    println!(
        "five real members, {}",
        if is_tunnelled {
            "with agents"
        } else {
            "direct"
        }
    );
    let (fleet, port) = (
        Fleet::start_unjoined(objects).await,
        Port::reserve().unwrap(),
    );
    let rig = &fleet.rig;
    let _hub = rig.run_hub_with(&[&format!("--tunnel-listen={}", port.address)]);
    let mut agents = Vec::new();
    for member in &fleet.members {
        match is_tunnelled {
            true => agents.push(real_agent(rig, member, port.address)),
            false => rig.join_real(member).await,
        }
    }
    rig.federate_namespace(Way::Hub.name()).await;
    fleet.fan_out(Way::Hub, Kind::ConfigMap).await;
    fleet.until_reported().await;
    let edit = fleet.usual_latency(Way::Hub).await;
    if let Some(peak) = (agents.iter().map(|it| peak_mebibytes(it.id()))).reduce(f64::max) {
        Figure::new(peak, "MiB").judge("an agent's peak memory", 20.0);
    }
    edit
}

fn real_agent(rig: &Rig, member: &Server, hub: SocketAddr) -> Process {
    let (name, url) = (member.cluster.name(), format!("https://{hub}"));
    let invited = rig
        .fedhub()
        .args(["invite", name, "--hub-url", &url])
        .output();
    let invitation = String::from_utf8(invited.unwrap().stdout).unwrap();
    let mut command = rig.fedhub();
    command
        .args(["agent", "--context", name])
        .env("FEDHUB_INVITATION", invitation);
    rig.sandbox.spawn("agent", &mut command).unwrap()
}

struct Replica {
    process: Process,
    tunnel: Port,
    http: Client,
    _http_port: Port,
}

impl Replica {
    fn start(rig: &Rig) -> Self {
        let [tunnel, http] = [(); 2].map(|()| Port::reserve().unwrap());
        let mut command = rig.fedhub();
        command.arg("run").arg(format!("--listen={}", http.address));
        command.arg(format!("--tunnel-listen={}", tunnel.address));
        let access = Access::anonymous(&format!("http://{}", http.address)).unwrap();
        Self {
            process: rig.sandbox.spawn("fedhub", &mut command).unwrap(),
            tunnel,
            http: Client::for_hub(&access).unwrap(),
            _http_port: http,
        }
    }

    /// Waits until so many series of a metric, with `label` among their labels, are not 0.
    async fn until(&self, count: usize, metric: &str, label: &str) {
        let is_set =
            |line: &&str| line.starts_with(metric) && line.contains(label) && !line.ends_with(" 0");
        until_polling(SCRAPE, async || {
            let text = self.http.get("/metrics").await.unwrap_or_default();
            str::from_utf8(&text)
                .unwrap()
                .lines()
                .filter(is_set)
                .count()
                >= count
        })
        .await;
    }
}

async fn handover(agents: usize) {
    println!("{agents} agents in this process, for simulated members");
    let (rig, simulated) = (Rig::start().await, Simulated::start().await);
    let leader = Replica::start(&rig);
    leader.until(1, "fedhub_leader", "").await;
    let standby = Replica::start(&rig);
    let (endpoint, endpoints) = watch::channel(leader.tunnel.address);
    let url = format!("https://{}", service(endpoints).await);

    let key = Key::generate().unwrap();
    let stored = json!({"stringData": {Key::FIELD: key.to_pem()}});
    rig.hub
        .create(&in_system("v1", "Secret", TUNNEL_SECRET, stored))
        .await;
    in_parallel(0..agents, async |index| {
        let name = format!("m{index:04}");
        let invitation = Invitation::new(&url, &key, &name, jiff::Timestamp::MAX).unwrap();
        let mut record = Record::opening(&invitation, false);
        (record["data"].as_object_mut().unwrap()).retain(|_, value| !value.is_null());
        rig.hub
            .create(&in_system("v1", "Secret", &name, record))
            .await;
        let spec = json!({"spec": {"connection": "Agent", "secretRef": {"name": name}}});
        (rig.hub.create(&in_system(
            "core.kubefed.io/v1beta1",
            "KubeFedCluster",
            &name,
            spec,
        )))
        .await;
        let agent = simulated_agent(&simulated.kubeconfig(&name), &name, invitation).await;
        tokio::spawn(async move { agent.run().await });
    })
    .await;
    leader
        .until(agents, "kubefedcluster_total", r#"state="ready""#)
        .await;
    rig.federate_namespace("hub").await;
    Figure::new(peak_mebibytes(leader.process.id()), "MiB").show("the leader's peak memory");

    let (started, writes) = (Instant::now(), simulated.writes());
    leader.process.signal(Signal::Terminate).unwrap();
    endpoint.send_replace(standby.tunnel.address);
    standby.until(agents, "fedhub_agent_connected", "").await;
    Figure::seconds(started.elapsed()).judge("every agent is back", 30.0);
    standby
        .until(agents, "kubefedcluster_total", r#"state="ready""#)
        .await;
    Figure::seconds(started.elapsed()).show("every member is ready");
    let success = r#"{controller="federatednamespace",result="success"}"#;
    standby
        .until(1, "controller_runtime_reconcile_total", success)
        .await;
    rig.rest().await;
    Figure::new((simulated.writes() - writes) as f64, "").judge("writes to members", 0.0);
}

fn in_system(version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    let metadata = json!({"name": name, "namespace": SYSTEM_NAMESPACE});
    json_patch::merge(
        &mut rest,
        &json!({"apiVersion": version, "kind": kind, "metadata": metadata}),
    );
    rest
}

async fn simulated_agent(kubeconfig: &Value, name: &str, invitation: Invitation) -> Agent {
    let kubeconfig = Kubeconfig::parse(kubeconfig.to_string().as_bytes()).unwrap();
    let options = AgentOptions {
        access: Access::trusted(&kubeconfig.context(name).unwrap().unwrap()).unwrap(),
        namespace: "kube-system".to_owned(),
        secret_name: "fedhub-agent".to_owned(),
        invitation: Some(invitation),
        hub_url: None,
        proxy_url: None,
        authorities: None,
        heartbeat: Duration::from_secs(10),
    };
    Agent::prepare(&options).await.unwrap()
}

/// Gives each connection to the endpoint of the moment, as a Service does.
async fn service(endpoint: watch::Receiver<SocketAddr>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (mut agent, _) = listener.accept().await.unwrap();
            let target = *endpoint.borrow();
            tokio::spawn(async move {
                let mut hub = TcpStream::connect(target).await?;
                agent.set_nodelay(true).and(hub.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut agent, &mut hub).await
            });
        }
    });
    address
}
