//! Logging in to Amazon MSK with IAM. The token for SASL's OAUTHBEARER is a signed URL.

use super::Fault;
use super::kafka::Login;
use crate::Result;
use crate::aws::Service;
use crate::sink::{Kafka, async_trait};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rdkafka::client::OAuthToken;
use std::{sync::Arc, time::Duration};

/// What AWS's own signers ask for.
const LIFETIME: Duration = Duration::from_mins(15);

impl Kafka {
    /// Logs in to Amazon MSK over TLS, with the credentials that the AWS tools would use. `region` is needed only
    /// where neither the brokers' names nor the environment has it.
    pub fn aws_iam(mut self, region: Option<String>) -> Result<Kafka> {
        let mut service = Service::new("kafka-cluster", None)?;
        service.region = region.or_else(|| region_of(self.transport.brokers()));
        self.transport.login = Some(Arc::new(service));
        self.property("security.protocol", "sasl_ssl")?.property("sasl.mechanism", "OAUTHBEARER")
    }
}

#[async_trait]
impl Login for Service {
    async fn token(&self) -> Result<OAuthToken, Fault> {
        let url = format!("https://kafka.{}.amazonaws.com/?Action=kafka-cluster%3AConnect", self.find_region().await?);
        let mut settings = SigningSettings::default();
        (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(LIFETIME));
        let signable = SignableRequest::new("GET", &url, std::iter::empty(), SignableBody::Bytes(&[]))?;
        let (mut request, expiry) = (http::Request::get(&url).body(())?, chrono::Utc::now() + LIFETIME);
        self.sign(signable, settings).await?.apply_to_request_http1x(&mut request);
        Ok(OAuthToken {
            token: BASE64_URL_SAFE_NO_PAD.encode(format!("{}&User-Agent=outpour", request.uri())),
            principal_name: "outpour".into(),
            lifetime_ms: expiry.timestamp_millis(),
        })
    }
}

fn region_of(brokers: &str) -> Option<String> {
    Some(brokers.split_once(".amazonaws.com")?.0.rsplit('.').next()?.into())
}

#[test]
fn a_brokers_name_has_its_region() {
    assert_eq!(region_of("b-1.shop.x1.c2.kafka.eu-west-1.amazonaws.com:9098,b-2").unwrap(), "eu-west-1");
    assert_eq!(region_of("boot-x1.c1.kafka-serverless.us-east-2.amazonaws.com:9098").unwrap(), "us-east-2");
    assert_eq!(region_of("localhost:9098"), None);
}
