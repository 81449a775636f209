//! Asks a proxy for a tunnel to a server, with HTTP's `CONNECT` or with SOCKS 5 (RFC 1928).

use std::io;

use http_body_util::Empty;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Host;

use super::connection::ByteStream;
use super::proxy::{Credentials, Protocol, ProxyServer};
use super::tcp::HostPort;

const SOCKS_VERSION: u8 = 5;
const SOCKS_CONNECT: u8 = 1;
const SOCKS_SUCCESS: u8 = 0;

const METHOD_NONE: u8 = 0;
const METHOD_PASSWORD: u8 = 2;
const PASSWORD_VERSION: u8 = 1;

const ADDRESS_IPV4: u8 = 1;
const ADDRESS_NAME: u8 = 3;
const ADDRESS_IPV6: u8 = 4;

/// Why a proxy gave no tunnel.
#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    #[error("it wants a user name and a password, or other ones")]
    Credentials,
    #[error("{}", socks_reason(*.0))]
    Socks(u8),
    #[error("it does not speak SOCKS 5")]
    NotSocks,
    #[error("a name or a password is longer than the 255 bytes that SOCKS allows")]
    TooLong,
    #[error(transparent)]
    Request(#[from] hyper::http::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn socks_reason(code: u8) -> &'static str {
    match code {
        2 => "its rules do not allow it",
        3 => "the network is unreachable",
        4 => "the host is unreachable",
        5 => "the host refused the connection",
        6 => "the host did not answer",
        _ => "it reports a failure",
    }
}

/// Turns a connection to `proxy` into one to `server`. The proxy looks the server's name up.
pub(super) async fn open(
    mut stream: Box<dyn ByteStream>,
    proxy: &ProxyServer,
    server: &HostPort,
) -> Result<Box<dyn ByteStream>, TunnelError> {
    if proxy.protocol != Protocol::Socks5 {
        return http_connect(stream, proxy, server).await;
    }
    socks_log_in(&mut stream, proxy.credentials()).await?;
    socks_connect(&mut stream, server).await?;
    Ok(stream)
}

async fn http_connect(
    stream: Box<dyn ByteStream>,
    proxy: &ProxyServer,
    server: &HostPort,
) -> Result<Box<dyn ByteStream>, TunnelError> {
    let mut request = Request::connect(server.to_string()).header(HOST, server.to_string());
    if let Some(authorization) = proxy.credentials().and_then(Credentials::to_header) {
        request = request.header(PROXY_AUTHORIZATION, authorization);
    }
    let request = request.body(Empty::<&[u8]>::new())?;

    let (mut sender, driver) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    let upgrade = async {
        let response = sender.send_request(request).await?;
        if !response.status().is_success() {
            return Err(TunnelError::Status(response.status()));
        }
        Ok(hyper::upgrade::on(response).await?)
    };
    let drive = async {
        // A broken connection shows in the response.
        let _ = driver.with_upgrades().await;
        Ok(())
    };

    let (upgraded, ()) = tokio::try_join!(upgrade, drive)?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

/// Agrees on a method of authentication, and gives the password if that is it (RFC 1929).
async fn socks_log_in(
    stream: &mut Box<dyn ByteStream>,
    credentials: Option<&Credentials>,
) -> Result<(), TunnelError> {
    let greeting: &[u8] = match credentials {
        Some(_) => &[SOCKS_VERSION, 2, METHOD_NONE, METHOD_PASSWORD],
        None => &[SOCKS_VERSION, 1, METHOD_NONE],
    };
    stream.write_all(greeting).await?;

    let credentials = match (read_bytes(stream).await?, credentials) {
        ([SOCKS_VERSION, METHOD_NONE], _) => return Ok(()),
        ([SOCKS_VERSION, METHOD_PASSWORD], Some(credentials)) => credentials,
        ([SOCKS_VERSION, _], _) => return Err(TunnelError::Credentials),
        _ => return Err(TunnelError::NotSocks),
    };
    let mut request = vec![PASSWORD_VERSION];
    push_with_length(&mut request, &credentials.user)?;
    push_with_length(&mut request, &credentials.password)?;
    stream.write_all(&request).await?;

    match read_bytes(stream).await? {
        [_, SOCKS_SUCCESS] => Ok(()),
        _ => Err(TunnelError::Credentials),
    }
}

async fn socks_connect(
    stream: &mut Box<dyn ByteStream>,
    server: &HostPort,
) -> Result<(), TunnelError> {
    let mut request = vec![SOCKS_VERSION, SOCKS_CONNECT, 0];
    match &server.host {
        Host::Ipv4(address) => request.extend([ADDRESS_IPV4].iter().chain(&address.octets())),
        Host::Ipv6(address) => request.extend([ADDRESS_IPV6].iter().chain(&address.octets())),
        Host::Domain(name) => {
            request.push(ADDRESS_NAME);
            push_with_length(&mut request, name.as_bytes())?;
        }
    }
    request.extend(server.port.to_be_bytes());
    stream.write_all(&request).await?;

    // The reply ends with the proxy's own address and port, which are of no use to us.
    let address_length = match read_bytes(stream).await? {
        [_, SOCKS_SUCCESS, _, ADDRESS_IPV4] => 4,
        [_, SOCKS_SUCCESS, _, ADDRESS_IPV6] => 16,
        [_, SOCKS_SUCCESS, _, _] => usize::from(stream.read_u8().await?),
        [_, code, _, _] => return Err(TunnelError::Socks(code)),
    };
    stream.read_exact(&mut vec![0; address_length + 2]).await?;
    Ok(())
}

fn push_with_length(message: &mut Vec<u8>, bytes: &[u8]) -> Result<(), TunnelError> {
    message.push(u8::try_from(bytes.len()).map_err(|_| TunnelError::TooLong)?);
    message.extend(bytes);
    Ok(())
}

async fn read_bytes<const N: usize>(stream: &mut Box<dyn ByteStream>) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}
