//! TLS against the system's certificates, which are read once, at the first handshake, and the TCP under it for the
//! protocols that are not HTTP.
//!
//! Left to reqwest, every client would read and keep its own copy, and do so during start-up.

use std::{
    io,
    path::Path,
    sync::{Arc, LazyLock, OnceLock},
};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use rustls_platform_verifier::Verifier;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::either::Either;

pub type MaybeSecure = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[expect(deprecated, reason = "aws-lc would add post-quantum key exchange, but also a large C build for every user")]
static CRYPTO: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

/// A failure is not kept, since the process may only have been short of descriptors.
fn system() -> Result<&'static Verifier, Error> {
    static SYSTEM: OnceLock<Verifier> = OnceLock::new();
    SYSTEM.get().map_or_else(|| Verifier::new(CRYPTO.clone()).map(|new| SYSTEM.get_or_init(|| new)), Ok)
}

/// Also returns the server's own certificate, as DER.
pub fn server(certificate: &Path, key: &Path) -> anyhow::Result<(ServerConfig, Vec<u8>)> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    let own = chain.first().ok_or(Error::NoCertificatesPresented)?.to_vec();
    let builder = ServerConfig::builder_with_provider(CRYPTO.clone()).with_safe_default_protocol_versions()?;
    Ok((builder.with_no_client_auth().with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?, own))
}

/// With a `pinned` certificate, that one alone is trusted.
pub fn client(pinned: Option<CertificateDer<'static>>) -> ClientConfig {
    ClientConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default protocol versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SystemVerifier(pinned)))
        .with_no_client_auth()
}

/// Reads `host` or `host:port`.
pub fn host_and_port(server: &str) -> Option<(ServerName<'static>, Option<u16>)> {
    let url = url::Url::parse(&format!("tcp://{}", server.trim())).ok()?;
    let host = url.host_str().filter(|_| url.path().is_empty() && url.username().is_empty())?;
    Some((host.trim_matches(['[', ']']).to_ascii_lowercase().try_into().ok()?, url.port()))
}

/// Begins with TLS if there is a `name` that the certificate must have.
pub async fn dial(host: &str, port: u16, name: Option<ServerName<'static>>) -> io::Result<MaybeSecure> {
    let socket = TcpStream::connect((host, port)).await?;
    socket.set_nodelay(true)?;
    match name {
        Some(name) => secure(socket, name).await,
        None => Ok(Either::Left(socket)),
    }
}

pub async fn secure(socket: TcpStream, name: ServerName<'static>) -> io::Result<MaybeSecure> {
    let secured = TlsConnector::from(Arc::new(client(None))).connect(name, socket).await;
    Ok(Either::Right(Box::new(secured.map_err(|error| io::Error::other(format!("TLS failed: {error}")))?)))
}

#[derive(Debug)]
struct SystemVerifier(Option<CertificateDer<'static>>);

impl ServerCertVerifier for SystemVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.0 {
            Some(pinned) if pinned == certificate => Ok(ServerCertVerified::assertion()),
            Some(_) => Err(rustls::CertificateError::UnknownIssuer.into()),
            None => system()?.verify_server_cert(certificate, intermediates, name, ocsp, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &CRYPTO.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &CRYPTO.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        CRYPTO.signature_verification_algorithms.supported_schemes()
    }
}
