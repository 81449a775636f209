//! Opens the connection for a URL.

use std::path::PathBuf;

use url::Url;

use super::connection::{ByteStream, Connection, Dialed};
use super::error::{ConnectError, NetworkError, SetupError};
use super::proxy::{self, Protocol, Proxy, ProxyServer};
use super::tcp::{self, HostPort};
use super::tls::TlsClient;
use super::tunnel;

/// Opens connections. It trusts the system's roots and the certificates of `ca_file`.
#[derive(Clone)]
pub struct Dialer {
    tls: TlsClient,
    /// `None` leaves the choice to the proxy variables.
    proxy: Option<Proxy>,
}

impl Dialer {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self {
            tls: TlsClient::new(ca_file),
            proxy: None,
        }
    }

    /// Uses the value of a `proxy` key, if there is one, in place of the proxy variables.
    pub fn with_proxy(self, proxy: Option<Proxy>) -> Self {
        Self { proxy, ..self }
    }

    /// The proxy that a connection to `url` goes through, if any.
    pub fn proxy_for(&self, url: &Url) -> Result<Option<ProxyServer>, ConnectError> {
        match &self.proxy {
            Some(Proxy::Direct) => Ok(None),
            Some(Proxy::Server(server)) => Ok(Some(server.clone())),
            None => Ok(
                proxy::from_variables(url, proxy::process_variable).map_err(SetupError::from)?
            ),
        }
    }

    /// Connects to the server of `url`. The caller sets the deadline.
    pub async fn connect(&self, url: &Url) -> Result<Box<dyn Connection>, ConnectError> {
        let server = HostPort::of(url).ok_or(SetupError::NoHost)?;
        let is_secure = matches!(url.scheme(), "https" | "wss");
        if is_secure {
            // A mistake in `ca_file` is reported even while the server is away.
            self.tls.config().await?;
        }

        let mut dialed = match self.proxy_for(url)? {
            Some(proxy) => self.connect_through(proxy, &server, url.scheme()).await?,
            None => connect_directly(&server).await?,
        };
        if is_secure {
            dialed.stream = self.tls.handshake(dialed.stream, &server.name()).await?;
        }
        Ok(Box::new(dialed))
    }

    async fn connect_through(
        &self,
        proxy: ProxyServer,
        server: &HostPort,
        scheme: &str,
    ) -> Result<Dialed, ConnectError> {
        let mut stream: Box<dyn ByteStream> = match tcp::connect(&proxy.address).await {
            Ok(stream) => Box::new(stream),
            Err(error) => return Err(NetworkError::Proxy(proxy.into(), error).into()),
        };
        if proxy.protocol == Protocol::Https {
            stream = self.tls.handshake(stream, &proxy.address.name()).await?;
        }

        // Most HTTP proxies give tunnels to port 443 only, and expect to be handed plain requests.
        if scheme == "http" && proxy.protocol != Protocol::Socks5 {
            return Ok(Dialed {
                stream,
                forwarding_proxy: Some(proxy),
            });
        }

        match tunnel::open(stream, &proxy, server).await {
            Ok(stream) => Ok(Dialed {
                stream,
                forwarding_proxy: None,
            }),
            Err(error) => Err(NetworkError::Tunnel(proxy.into(), server.clone(), error).into()),
        }
    }
}

async fn connect_directly(server: &HostPort) -> Result<Dialed, NetworkError> {
    match tcp::connect(server).await {
        Ok(stream) => Ok(Dialed {
            stream: Box::new(stream),
            forwarding_proxy: None,
        }),
        Err(error) => Err(NetworkError::Server(server.clone(), error)),
    }
}
