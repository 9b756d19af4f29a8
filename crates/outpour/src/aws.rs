//! Signed calls to one endpoint of AWS. The SDK's clients would retry by themselves, and so repeat effects.

use crate::sink::webhook::client::{self, Client};
use crate::{Error, Result};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningInstructions, SigningSettings, sign};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use serde_json::Value;
use std::path::Path;
use std::time::{Duration, SystemTime};
use tokio::sync::{Mutex, OnceCell};

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Above the largest answers: ten messages of SQS in JSON's escapes, or a function's result.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// Credentials are fetched again after this long, and this long before they expire.
const REFRESH: Duration = Duration::from_mins(5);

pub(crate) struct Service {
    name: &'static str,
    /// The scheme and the authority, unless they follow from the region.
    origin: Option<String>,
    pub region: Option<String>,
    account: OnceCell<(String, SharedCredentialsProvider)>,
    credentials: Mutex<Option<(Credentials, SystemTime)>>,
}

impl Service {
    /// A host of AWS names its region.
    pub fn new(name: &'static str, url: Option<&str>) -> Result<Service> {
        let (account, credentials) = Default::default();
        let mut service = Service { name, origin: None, region: None, account, credentials };
        let Some(url) = url else { return Ok(service) };
        let url: Uri = url.trim().parse().unwrap_or_default();
        let (Some(scheme @ ("http" | "https")), Some(host)) =
            (url.scheme_str(), url.authority().filter(|host| !host.as_str().contains('@')))
        else {
            return Err(Error::Setting(
                "url is not valid: expected one that starts with https://, without a user name".into(),
            ));
        };
        let labels: Vec<&str> = host.host().split('.').collect();
        let region = labels.windows(2).find(|pair| pair[0] == name && labels.contains(&"amazonaws"));
        (service.origin, service.region) = (Some(format!("{scheme}://{host}")), region.map(|pair| pair[1].into()));
        Ok(service)
    }

    pub fn client(&self, ca_file: Option<&Path>) -> Result<Client, Fault> {
        Ok(match ca_file {
            Some(path) => client::with_roots(&std::fs::read(path)?)?,
            None => client::with_system_roots(self.origin.as_ref().is_none_or(|origin| origin.starts_with("https"))),
        })
    }

    pub async fn post(
        &self,
        client: &Client,
        path: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Result<Response<Bytes>, Fault> {
        let region = self.find_region().await?;
        let origin = self.origin.clone().unwrap_or_else(|| format!("https://{}.{region}.amazonaws.com", self.name));
        let url = origin + path;
        let signable = SignableRequest::new("POST", &url, headers.iter().copied(), SignableBody::Bytes(&body))?;
        let signature = self.sign(signable, SigningSettings::default()).await?;
        let request = headers.iter().fold(Request::post(&url), |request, (name, value)| request.header(*name, *value));
        let mut request = request.body(Full::from(body))?;
        signature.apply_to_request_http1x(&mut request);
        let (head, body) = client.request(request).await?.into_parts();
        Ok(Response::from_parts(head, Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes()))
    }

    pub async fn find_region(&self) -> Result<&str, Fault> {
        Ok(&self.account.get_or_try_init(|| self.find_account()).await?.0)
    }

    pub async fn sign(
        &self,
        request: SignableRequest<'_>,
        settings: SigningSettings,
    ) -> Result<SigningInstructions, Fault> {
        let (region, provider) = self.account.get_or_try_init(|| self.find_account()).await?;
        let identity = self.credentials(provider).await?.into();
        let signer = aws_sigv4::sign::v4::SigningParams::builder().identity(&identity).region(region).name(self.name);
        Ok(sign(request, &signer.time(SystemTime::now()).settings(settings).build()?.into())?.into_parts().0)
    }

    /// Calls an action of SQS.
    pub async fn sqs(&self, client: &Client, action: &str, request: Value) -> Result<Response<Bytes>, Fault> {
        let target = format!("AmazonSQS.{action}");
        let headers = [("content-type", "application/x-amz-json-1.0"), ("x-amz-target", &target)];
        self.post(client, "/", &headers, serde_json::to_vec(&request)?).await
    }

    /// The usual chain: the environment, profiles, web identity, the container's role and the instance's.
    async fn find_account(&self) -> Result<(String, SharedCredentialsProvider), Fault> {
        let https =
            aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
        let mut loader = aws_config::defaults(aws_config::BehaviorVersion::latest()).http_client(https);
        if let Some(region) = &self.region {
            loader = loader.region(aws_config::Region::new(region.clone()));
        }
        let config = loader.load().await;
        let region = config.region().ok_or("no region is known; set region, or AWS_REGION")?;
        Ok((region.to_string(), config.credentials_provider().ok_or("no credentials for AWS were found")?))
    }

    async fn credentials(&self, provider: &SharedCredentialsProvider) -> Result<Credentials, Fault> {
        let mut cached = self.credentials.lock().await;
        if let Some((credentials, _)) = cached.as_ref().filter(|(_, stale_at)| SystemTime::now() < *stale_at) {
            return Ok(credentials.clone());
        }
        let (fresh, now) = (provider.provide_credentials().await?, SystemTime::now());
        let stale_at =
            fresh.expiry().map_or(now + REFRESH, |expiry| (expiry - REFRESH).clamp(now + REFRESH / 30, now + REFRESH));
        Ok(cached.insert((fresh, stale_at)).0.clone())
    }
}

/// The code and the message of an error. The message of one about signatures would quote the session's token.
pub(crate) fn explain(reply: &Response<Bytes>) -> String {
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let header = reply.headers().get("x-amzn-errortype").and_then(|code| code.to_str().ok()?.split(':').next());
    let code = header.or(body["__type"].as_str()).unwrap_or_default();
    let message = body["message"].as_str().or(body["Message"].as_str()).and_then(|message| message.lines().next());
    format!("HTTP {}: {code} {}", reply.status(), message.unwrap_or_default())
}
