//! AWS Lambda.

use super::{Binding, Broker, DELIVERED, Fault, Message, Reply, Transport, async_trait, down, failed, rejected};
use crate::aws::{Service, explain};
use crate::sink::webhook::client::Client;
use crate::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::{path::Path, time::Duration};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Invokes a function of AWS Lambda for each event. Give its consumer a timeout above the function's.
///
/// ```
/// let sink = outpour::sink::Lambda::new("send-receipt", None)?.region("eu-west-1");
/// # Ok::<_, outpour::Error>(())
/// ```
pub type Lambda = Broker<Function>;

pub struct Function {
    name: String,
    invocation: &'static str,
    service: Service,
}

impl Lambda {
    /// A sink for the function with this name or ARN, with the credentials that the AWS tools would use.
    /// `endpoint` takes the place of the region's usual one.
    pub fn new(function: &str, endpoint: Option<&str>) -> Result<Lambda> {
        if !(1..=256).contains(&function.len()) || !function.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Setting("function is not valid: expected a name or an ARN".into()));
        }
        let mut service = Service::new("lambda", endpoint)?;
        service.region =
            function.strip_prefix("arn:").and_then(|arn| Some(arn.split(':').nth(2)?.into())).or(service.region);
        Broker::with(Function { name: function.into(), invocation: "RequestResponse", service }, "")
    }

    /// The region, where no ARN names it. Default: that of the AWS tools.
    pub fn region(mut self, region: impl Into<String>) -> Lambda {
        self.transport.service.region = Some(region.into());
        self
    }

    /// Counts an event as delivered once Lambda has queued it. Order and failures are then Lambda's business.
    pub fn asynchronous(mut self) -> Lambda {
        self.transport.invocation = "Event";
        self
    }
}

#[async_trait]
impl Transport for Function {
    type Connection = Client;

    const BINDING: Binding = Binding::Other;
    const BATCH: usize = 1;
    const MAX_HEADERS: usize = 0;

    fn describe(&self) -> String {
        format!("lambda {}", self.name)
    }

    async fn connect(&self, ca_file: Option<&Path>, _: Duration) -> Result<Client, Fault> {
        self.service.client(ca_file)
    }

    async fn publish(&self, client: &Client, messages: &[&Message<'_>]) -> Result<Vec<Reply>, Fault> {
        let path = format!("/2015-03-31/functions/{}/invocations", utf8_percent_encode(&self.name, IN_PATH));
        let headers = [("x-amz-invocation-type", self.invocation), ("content-type", "application/json")];
        let reply = self.service.post(client, &path, &headers, messages[0].body.clone()).await?;
        Ok(vec![match reply.status().as_u16() {
            // A function that fails is answered for with 200 as well.
            200 if reply.headers().contains_key("x-amz-function-error") => {
                failed(format_args!("the function failed: {}", String::from_utf8_lossy(reply.body())))
            }
            200 | 202 => DELIVERED,
            413 => rejected(explain(&reply)),
            400 if explain(&reply).contains("InvalidRequestContent") => rejected(explain(&reply)),
            _ => down(explain(&reply)),
        }])
    }
}
