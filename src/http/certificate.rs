//! The port's TLS certificate, which follows its files, so that a renewal needs no restart.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::RwLock;
use rustls::{
    ServerConfig,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    config::{Address, Home, Tls, Watch},
    net,
};

/// Files that cannot be used are tried again this often, since the cause may lie outside them.
const RETRY_EVERY: Duration = Duration::from_hours(1);

pub struct Certificate {
    files: Tls,
    watch: Watch,
    served: Arc<Served>,
    /// The first one, as DER.
    pub first: Vec<u8>,
}

#[derive(Debug)]
struct Served(RwLock<Arc<dyn ResolvesServerCert>>);

impl ResolvesServerCert for Served {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().resolve(hello)
    }
}

fn read(Tls { cert, key }: &Tls) -> anyhow::Result<(ServerConfig, Vec<u8>)> {
    net::tls::server(cert, key).context("cannot use the files in gateway.tls")
}

impl Certificate {
    /// Also returns the settings of a server that presents it.
    pub fn load(files: &Tls) -> anyhow::Result<(ServerConfig, Self)> {
        let watch = Watch::new([files.cert.clone(), files.key.clone()]);
        let (mut server, first) = read(files)?;
        let served = Arc::new(Served(RwLock::new(server.cert_resolver.clone())));
        server.cert_resolver = served.clone();
        Ok((server, Self { files: files.clone(), watch, served, first }))
    }

    /// Takes up each renewal, and tells the home's clients of it. A key that does not fit its certificate, as halfway
    /// through a renewal, leaves the old pair in use.
    pub async fn follow(mut self, home: Home, mut address: Address) {
        self.watch.changed().await;
        loop {
            let files = self.files.clone();
            match spawn_blocking(move || read(&files)).await.map_err(anyhow::Error::from).flatten() {
                Ok((server, certificate)) => {
                    *self.served.0.write() = server.cert_resolver;
                    address.certificate = Some(certificate);
                    home.announce(&address);
                    tracing::info!("the TLS certificate was reloaded");
                    self.watch.changed().await;
                }
                Err(error) => {
                    tracing::error!("the TLS certificate stays as it was: {error:#}");
                    let _ = timeout(RETRY_EVERY, self.watch.changed()).await;
                }
            }
        }
    }
}
