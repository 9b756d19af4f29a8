//! Message brokers, with a client that we did not write to set them up and read them back.

use crate::{Certificates, Proxy, eventually, free_port};
use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{fs, path::PathBuf};

/// Runs a server until its input closes, which also happens if the tests are killed, and then kills its process group.
const WATCHDOG: &str = r#"eval "$0" </dev/null >>log 2>&1 & read -r _; kill -9 0"#;

/// Kafka is played by Tansu, and SQS by moto.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum BrokerKind {
    Kafka,
    Nats,
    RabbitMq,
    Redis,
    Sqs,
}

/// A broker with the places that `brokers.py` sets up. NATS, RabbitMQ and Redis demand TLS and a password.
pub struct BrokerServer {
    kind: BrokerKind,
    folder: tempfile::TempDir,
    port: u16,
    command: String,
    running: Option<Child>,
    /// Tansu and moto keep messages only in memory, so their outages are this proxy's.
    proxy: Proxy,
}

/// A message as a consumer of the broker gets it.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[allow(missing_docs)]
pub struct Message {
    pub body: String,
    pub headers: BTreeMap<String, String>,
    pub key: Option<String>,
}

impl BrokerServer {
    /// Starts a broker and sets it up.
    pub async fn start(kind: BrokerKind) -> BrokerServer {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let Certificates { authority, certificate, key } = Certificates::generate();
        [("ca.pem", authority), ("server.pem", certificate), ("server.key", key)]
            .iter()
            .for_each(|(name, pem)| write(*name, pem));
        let proxy = Proxy::start(port).await;
        let command = match kind {
            BrokerKind::Kafka => format!(
                "tansu broker --listener-url tcp://127.0.0.1:{port} --advertised-listener-url tcp://127.0.0.1:{} \
                 --storage-engine memory://tansu/",
                proxy.port
            ),
            BrokerKind::Nats => {
                write("nats.conf", "max_payload: 64KB");
                format!(
                    "nats-server -c nats.conf -a 127.0.0.1 -p {port} -js -sd . --user shop --pass s3cr3t \
                     --tls --tlscert server.pem --tlskey server.key"
                )
            }
            BrokerKind::RabbitMq => {
                let here = folder.path().display();
                let settings = format!(
                    "listeners.tcp = none\nlisteners.ssl.default = 127.0.0.1:{port}\nssl_options.certfile = {here}/server.pem\n\
                     ssl_options.keyfile = {here}/server.key\ndefault_user = shop\ndefault_pass = s3cr3t\n\
                     max_message_size = 65536\ndistribution.listener.interface = 127.0.0.1\n"
                );
                write("rabbitmq.conf", &settings);
                let (names, peers) = (free_port(), free_port());
                format!(
                    "export HOME=$PWD ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT={names} RABBITMQ_DIST_PORT={peers} \
                     RABBITMQ_NODENAME=test@localhost RABBITMQ_CONFIG_FILE=$PWD/rabbitmq.conf RABBITMQ_MNESIA_BASE=$PWD/data \
                     RABBITMQ_LOG_BASE=$PWD RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/plugins; epmd & rabbitmq-server"
                )
            }
            BrokerKind::Redis => format!(
                "redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-cert-file server.pem --tls-key-file server.key \
                 --tls-auth-clients no --requirepass s3cr3t --appendonly yes --appendfsync always"
            ),
            BrokerKind::Sqs => format!("moto_server -H 127.0.0.1 -p {port}"),
        };
        let mut server = BrokerServer { kind, folder, port, command, running: None, proxy };
        server.launch().await;
        server.client(&["set-up"]).await;
        server
    }

    /// Where clients connect. For SQS, add `/` and a queue's name.
    pub fn url(&self) -> String {
        let port = self.proxy.port;
        match self.kind {
            BrokerKind::Kafka => format!("127.0.0.1:{port}"),
            BrokerKind::Nats => format!("tls://shop:s3cr3t@localhost:{port}"),
            BrokerKind::RabbitMq => format!("amqps://shop:s3cr3t@localhost:{port}/%2f"),
            BrokerKind::Redis => format!("rediss://:s3cr3t@localhost:{port}"),
            BrokerKind::Sqs => format!("http://127.0.0.1:{port}/123456789012"),
        }
    }

    /// The authority that signed the broker's certificate.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// The environment that keeps the AWS tools from asking the metadata service.
    pub const AWS_ENVIRONMENT: [(&str, &str); 4] = [
        ("AWS_ACCESS_KEY_ID", "testing"),
        ("AWS_SECRET_ACCESS_KEY", "testing"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];

    /// Kills the broker, or cuts it off if it keeps nothing on disk.
    pub fn crash(&mut self) {
        if !matches!(self.kind, BrokerKind::Kafka | BrokerKind::Sqs) {
            self.kill();
        }
        self.proxy.refuse();
    }

    /// Brings it back.
    pub async fn launch(&mut self) {
        self.running = self.running.take().or_else(|| Some(self.spawn(&self.command)));
        self.lead_to(self.port).await;
    }

    /// Has Kafka's clients pass `kafka_gate.py` while `work` runs.
    pub async fn demanding_login(&self, work: impl Future<Output = ()>) {
        let (script, port) = (concat!(env!("CARGO_MANIFEST_DIR"), "/src/kafka_gate.py"), free_port());
        let mut gate = self.spawn(&format!("python3 '{script}' {port} {}", self.port));
        self.lead_to(port).await;
        work.await;
        gate.wait().unwrap();
        self.lead_to(self.port).await;
    }

    fn spawn(&self, command: &str) -> Child {
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", WATCHDOG, command]).current_dir(&self.folder).process_group(0);
        watchdog.envs(Self::AWS_ENVIRONMENT).stdin(Stdio::piped()).spawn().unwrap()
    }

    async fn lead_to(&self, port: u16) {
        let what = format!("{:?} listens; scripts/test installs it", self.kind);
        eventually(&what, async || std::net::TcpStream::connect(("127.0.0.1", port)).ok()).await;
        self.proxy.redirect(port);
    }

    /// Takes the messages that have come to a topic, subject, queue or stream since the last call.
    pub async fn take(&self, place: &str) -> Vec<Message> {
        self.client(&["take", place]).await.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    async fn client(&self, args: &[&str]) -> String {
        let mut python = tokio::process::Command::new("python3");
        python
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/brokers.py"))
            .args([format!("{:?}", self.kind), self.url()]);
        let output = python.args(args).envs(Self::AWS_ENVIRONMENT).current_dir(&self.folder).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn kill(&mut self) {
        self.running.take().map(|mut watchdog| watchdog.wait());
    }
}

impl Drop for BrokerServer {
    fn drop(&mut self) {
        self.kill();
    }
}
