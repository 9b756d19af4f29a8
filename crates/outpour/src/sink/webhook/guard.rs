//! Keeps tenants' webhooks away from addresses that are not public.

use crate::{Error, Result};
use futures_util::{FutureExt, future::BoxFuture};
use hyper_util::client::legacy::connect::dns::Name;
use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

/// The address stays out of it: what an internal name resolves to is not a tenant's business.
const REFUSED: &str = "the address is not public, and its network is not in allow_networks";

/// IANA's special-purpose blocks, multicast, and Azure's host address. Of IPv6, all but global unicast is refused.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let networks = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
        192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    networks.split(' ').map(|network| network.parse().expect("these are networks")).collect()
});

/// As a resolver, it hands the connector only the addresses that it permits, so a name cannot change in between.
#[derive(Clone, Default)]
pub struct AddressGuard {
    allowed: Arc<[IpNet]>,
}

impl AddressGuard {
    pub fn allowing(&self, network: &str) -> Result<AddressGuard> {
        let network = network.trim().parse().or_else(|_| network.trim().parse::<IpAddr>().map(IpNet::from));
        let network = network.map_err(|_| Error::Setting("expected a network such as 10.20.0.0/16".into()))?;
        Ok(AddressGuard { allowed: self.allowed.iter().copied().chain([network]).collect() })
    }

    pub(super) fn open() -> AddressGuard {
        AddressGuard { allowed: Arc::new([IpNet::V4(Default::default()), IpNet::V6(Default::default())]) }
    }

    /// The connector asks no resolver about a host that is an address.
    pub(super) fn check_host(&self, host: &str) -> Result<()> {
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_permitted = host.parse().map_or(!host.contains(':'), |address| self.permits(address));
        is_permitted.then_some(()).ok_or_else(|| Error::Setting(format!("url is refused: {REFUSED}")))
    }

    fn permits(&self, address: IpAddr) -> bool {
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address.to_canonical()));
        is_in(&self.allowed) || !is_in(&NOT_PUBLIC)
    }
}

impl tower_service::Service<Name> for AddressGuard {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = std::io::Error;
    type Future = BoxFuture<'static, std::io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let guard = self.clone();
        let resolve = async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<_> = found.filter(|address| guard.permits(address.ip())).collect();
            if permitted.is_empty() { Err(std::io::Error::other(REFUSED)) } else { Ok(permitted.into_iter()) }
        };
        resolve.boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fault_32_only_public_and_allowed_addresses_are_permitted() {
        let guard = AddressGuard::default().allowing("10.20.0.0/16").unwrap();
        let refused = "0.0.0.0 127.0.0.1 10.21.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.100.100.200 224.0.0.1 \
            255.255.255.255 [::] [::1] [fd00:ec2::254] [fe80::1] [fe80::1%25eth0] [::ffff:127.0.0.1] [64:ff9b::a00:1] [2002:a00:1::]";
        refused.split(' ').for_each(|host| assert!(guard.check_host(host).is_err(), "{host}"));
        let permitted = "10.20.3.4 172.32.0.1 8.8.8.8 [2606:4700::1111] [::ffff:10.20.0.1] hooks.example";
        permitted.split(' ').for_each(|host| assert!(guard.check_host(host).is_ok(), "{host}"));
    }
}
