//! A certificate authority, and a certificate from it for loopback.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// A new certificate authority, and a certificate from it for loopback, all in PEM.
#[allow(missing_docs)]
pub struct Certificates {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl Certificates {
    /// Makes the keys and signs.
    pub fn generate() -> Certificates {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["localhost".into(), "127.0.0.1".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        Certificates { authority: authority.pem(), certificate: certificate.pem(), key: key.serialize_pem() }
    }
}
