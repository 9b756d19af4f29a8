//! Posts each event to a URL, signed as the Standard Webhooks specification says.

mod batch;
pub(crate) mod client;
pub(crate) mod guard;
mod reply;
mod signature;

pub use signature::WebhookSecret;

use super::format::Binding;
use super::template::Place;
use super::{Attempt, Batching, Call, Format, Outcome, Profile, Sink, Template, async_trait};
use crate::error::with_causes;
use crate::{Error, Result};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::Full;
use hyper_util::client::legacy::connect::capture_connection;
use outpour_core::{Envelope, Field, Time};
use std::{cmp::Reverse, time::Duration};

const RESERVED_HEADERS: [&str; 6] =
    ["webhook-id", "webhook-timestamp", "webhook-signature", "content-length", "transfer-encoding", "connection"];

/// Posts each envelope to a URL, signed as the Standard Webhooks specification says.
///
/// ```
/// # use outpour::sink::Webhook;
/// let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".parse()?;
/// let billing = Webhook::new("https://billing.example/hooks", secret)?.header("X-Shop", "main")?;
/// # Ok::<_, outpour::Error>(())
/// ```
pub struct Webhook {
    url: Uri,
    /// Each with the time until which it signs.
    secrets: Vec<(WebhookSecret, Time)>,
    headers: HeaderMap,
    /// The headers that depend on the event.
    templates: Vec<(String, Template)>,
    format: Format,
    batch: Option<usize>,
    /// Parts of the request that may be credentials.
    private_text: Vec<String>,
    client: client::Client,
}

impl Webhook {
    /// A webhook to an `http` or `https` URL.
    pub fn new(url: &str, secret: WebhookSecret) -> Result<Webhook> {
        // The URL is never quoted: its path or query can be a credential.
        let bad_url = |problem: &str| Error::Setting(format!("url is not valid: {problem}"));
        let url: Uri = url.trim().parse().map_err(|error| bad_url(&format!("{error}")))?;
        let (Some("http" | "https"), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err(bad_url("it must start with https:// or http://"));
        };
        if authority.as_str().contains('@') {
            return Err(bad_url("it has a user name; send credentials in an Authorization header instead"));
        }
        if authority.host().is_empty() || (authority.port_u16().is_none() && authority.host() != authority.as_str()) {
            return Err(bad_url("it needs a host, and a port must be a number up to 65535"));
        }
        let mut webhook = Webhook {
            secrets: vec![(secret, Time::MAX_UTC)],
            headers: HeaderMap::from_iter([(
                USER_AGENT,
                HeaderValue::from_static(concat!("Outpour/", env!("CARGO_PKG_VERSION"))),
            )]),
            templates: Vec::new(),
            format: Format::Envelope,
            batch: None,
            private_text: Vec::new(),
            client: client::with_system_roots(url.scheme_str() == Some("https")),
            url: url.clone(),
        };
        webhook.keep_private(url.path_and_query().map_or("", |path| path.as_str()));
        Ok(webhook)
    }

    /// Signs with this secret too. While a secret is being rotated, the receiver accepts either.
    #[must_use]
    pub fn also_signed_with(self, secret: WebhookSecret) -> Webhook {
        self.also_signed_until(secret, Time::MAX_UTC)
    }

    pub(crate) fn also_signed_until(mut self, secret: WebhookSecret, until: Time) -> Webhook {
        self.secrets.push((secret, until));
        self
    }

    /// `client` resolves names through `guard`.
    pub(crate) fn guarded(self, guard: &guard::AddressGuard, client: client::Client) -> Result<Webhook> {
        guard.check_host(self.url.host().unwrap_or_default()).map(|()| Webhook { client, ..self })
    }

    /// Sends this header with every request. Its value is a [`Template`], and is kept secret.
    pub fn header(mut self, name: &str, value: &str) -> Result<Webhook> {
        let bad_header = |problem: &str| Error::Setting(format!("the header {name:?} {problem}"));
        let header = HeaderName::try_from(name).map_err(|_| bad_header("has a name that HTTP does not allow"))?;
        if RESERVED_HEADERS.contains(&header.as_str()) {
            return Err(bad_header("is set by Outpour"));
        }
        let template: Template = value.trim().parse().map_err(|error| bad_header(&format!("is refused: {error}")))?;
        self.keep_private(value);
        let Some(value) = &template.constant() else {
            self.templates.push((name.into(), template));
            return self.checked();
        };
        let mut checked = HeaderValue::try_from(value).map_err(|_| bad_header("has a control character"))?;
        checked.set_sensitive(true);
        self.headers.insert(header, checked);
        Ok(self)
    }

    /// How events are laid out. Default: the envelope.
    pub fn format(self, format: Format) -> Result<Webhook> {
        Webhook { format, ..self }.checked()
    }

    /// Sends up to this many events in a request, as a JSON array in their keys' order.
    pub fn batch(self, events: usize) -> Result<Webhook> {
        Webhook { batch: Some(events), ..self }.checked()
    }

    fn checked(self) -> Result<Webhook> {
        let has_headers = !self.templates.is_empty() || !matches!(self.format, Format::Envelope | Format::CloudEvents);
        match self.batch {
            Some(0 | 10_001..) => Err(Error::Setting("batch must be from 1 to 10000".into())),
            Some(_) if has_headers => {
                Err(Error::Setting("a batch cannot have headers that depend on its events".into()))
            }
            _ => Ok(self),
        }
    }

    /// Trusts the certificate authorities in `pem` instead of the system's.
    pub fn certificate_authorities(self, pem: &[u8]) -> Result<Webhook> {
        Ok(Webhook { client: client::with_roots(pem)?, ..self })
    }

    /// An endpoint may echo a credential escaped or decoded, so the runs of plain characters in it are what is hidden.
    fn keep_private(&mut self, text: &str) {
        const SHORTEST_CREDENTIAL: usize = 6;
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let runs = decoded.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        self.private_text.extend(runs.filter(|run| run.len() >= SHORTEST_CREDENTIAL).map(Into::into));
        self.private_text.sort_by_key(|run| Reverse(run.len()));
    }

    async fn post_one(&self, event: &Envelope, limit: Duration) -> Outcome {
        let (mut headers, mut body) = (self.format.headers(event, Binding::Http), Vec::new());
        for (name, template) in &self.templates {
            match template.fill(event, Place::AsciiHeader) {
                Ok(value) => headers.push((name.clone(), value)),
                Err(problem) => return Outcome::reject(problem),
            }
        }
        for field in [Field::Traceparent, Field::Tracestate] {
            headers.extend(
                event.field(field).filter(|value| value.is_ascii()).map(|value| (field.name().into(), value.into())),
            );
        }
        self.format.write(event, &mut body);
        let mut request = self.request(event.event_id().to_string(), self.format.content_type(), body);
        let checked =
            |(name, value): (String, String)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        request.headers_mut().extend(headers.into_iter().filter_map(checked));
        self.post_within(limit, request).await
    }

    fn request(&self, id: String, content_type: &'static str, body: Vec<u8>) -> Request<Full<Bytes>> {
        let now = chrono::Utc::now();
        let (timestamp, secrets) = (now.timestamp().to_string(), self.secrets.iter().filter(|(_, until)| now < *until));
        let signatures: Vec<String> = secrets.map(|(secret, _)| secret.sign(&id, &timestamp, &body)).collect();
        let mut request = Request::new(Full::from(body));
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, self.url.clone());
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        for (name, value) in RESERVED_HEADERS.into_iter().zip([id, timestamp, signatures.join(" ")]) {
            request.headers_mut().insert(name, value.try_into().expect("ids, digits and base64 fit in a header"));
        }
        request
    }

    /// Time that runs out before there is a connection, with its handshake done, is an outage and not this event's fault.
    async fn post_within(&self, limit: Duration, mut request: Request<Full<Bytes>>) -> Outcome {
        let connection = capture_connection(&mut request);
        match tokio::time::timeout(limit, self.post(request)).await {
            Ok(outcome) => outcome,
            Err(_) if connection.connection_metadata().is_some() => Outcome::retry(Error::TimedOut(limit)),
            Err(_) => Outcome::unavailable(format_args!("cannot connect: {}", Error::TimedOut(limit))),
        }
    }

    async fn post(&self, request: Request<Full<Bytes>>) -> Outcome {
        match self.client.request(request).await {
            Ok(reply) => reply::classify(reply, &self.private_text).await,
            Err(error) => {
                let cause = with_causes(std::error::Error::source(&error).unwrap_or(&error));
                match error.is_connect() {
                    true => Outcome::unavailable(format_args!("cannot connect: {cause}")),
                    false => Outcome::retry(format_args!("no reply: {cause}")),
                }
            }
        }
    }
}

#[async_trait]
impl Sink for Webhook {
    fn describe(&self) -> String {
        let authority = self.url.authority().map_or("", |authority| authority.as_str());
        format!("webhook {}://{authority}", self.url.scheme_str().unwrap_or_default())
    }

    async fn send(&self, events: &[Envelope], call: Call<'_>) -> Vec<Attempt> {
        match self.batch {
            Some(_) => self.post_batch(events, call).await.into_iter().map(Attempt::from).collect(),
            None => vec![self.post_one(&events[0], call.timeout()).await.into()],
        }
    }

    fn profile(&self) -> Profile {
        let batching = self.batch.map_or(Batching::AcrossKeys(1), Batching::InOrder);
        Profile { batching, receipts: true, may_crash: false, runs_to_the_end: true, ..Profile::default() }
    }
}

/// A short name for some bytes, of letters, digits, `-` and `_`.
pub(crate) fn digest(bytes: &[u8]) -> String {
    use base64::Engine;
    base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(&ring::digest::digest(&ring::digest::SHA256, bytes).as_ref()[..18])
}
