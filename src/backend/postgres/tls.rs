//! Builds the TLS settings that a URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey` ask for.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;

/// The certificates that a URL names.
pub struct TlsSettings {
    /// They replace the system's authorities.
    roots: Option<Vec<CertificateDer<'static>>>,
    /// Whether the server's certificate may be for another name. It applies only to `roots`.
    allows_any_name: bool,
    identity: Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>,
}

/// Trusts the certificates of `sslrootcert` as libpq does.
#[derive(Debug)]
struct RootVerifier {
    inner: Arc<WebPkiServerVerifier>,
    roots: Vec<CertificateDer<'static>>,
    allows_any_name: bool,
}

impl TlsSettings {
    /// Reads the files that `get_option` names.
    pub fn read(get_option: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let get_path = |name| get_option(name).filter(|file| file != "system").map(crate::platform::expand_tilde);
        let read_certificates = |name, path: PathBuf| {
            let certificates = CertificateDer::pem_file_iter(&path).and_then(Itertools::try_collect);
            certificates.with_context(|| format!("cannot use {name} {}", path.display()))
        };
        let identity = match (get_path("sslcert"), get_path("sslkey")) {
            (None, None) => None,
            (Some(certificate), Some(key)) => Some((
                read_certificates("sslcert", certificate)?,
                PrivateKeyDer::from_pem_file(&key).with_context(|| format!("cannot use sslkey {}", key.display()))?,
            )),
            _ => bail!("the PostgreSQL URL must have both sslcert and sslkey, or neither"),
        };
        Ok(Self {
            roots: get_path("sslrootcert").map(|path| read_certificates("sslrootcert", path)).transpose()?,
            allows_any_name: get_option("sslmode").is_some_and(|mode| mode == "verify-ca"),
            identity,
        })
    }

    /// Returns whether the URL names any certificate.
    pub fn has_certificates(&self) -> bool {
        self.roots.is_some() || self.identity.is_some()
    }

    /// The system's certificates are read only if the connection `uses_tls`.
    pub fn build_config(&self, uses_tls: bool) -> Result<ClientConfig, Error> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let builder = match self.roots.clone() {
            None if uses_tls => builder.with_platform_verifier()?,
            None => builder.with_root_certificates(RootCertStore::empty()),
            Some(roots) => {
                let mut store = RootCertStore::empty();
                roots.iter().try_for_each(|root| store.add(root.clone()))?;
                let inner = WebPkiServerVerifier::builder_with_provider(store.into(), provider).build();
                let inner = inner.map_err(|error| Error::General(format!("sslrootcert: {error}")))?;
                let verifier = RootVerifier { inner, roots, allows_any_name: self.allows_any_name };
                builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
            }
        };
        let mut config = match &self.identity {
            Some((certificates, key)) => builder.with_client_auth_cert(certificates.clone(), key.clone_key())?,
            None => builder.with_no_client_auth(),
        };
        // PostgreSQL 17 requires it for `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }
}

impl ServerCertVerifier for RootVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A self-signed certificate that the operator has named identifies the server by itself.
        if self.roots.contains(certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        match self.inner.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            // The name is checked last, so the chain is valid.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.allows_any_name => Ok(ServerCertVerified::assertion()),
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }
}
