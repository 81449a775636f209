//! TCP connections to a host that may have several addresses, some of them dead.

use std::net::SocketAddr;
use std::time::Duration;
use std::{fmt, io};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use url::{Host, Url};

/// How long an address is tried alone before the next one joins in (RFC 8305, section 5).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// How long one address gets to answer.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

/// A host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPort {
    pub host: Host,
    pub port: u16,
}

impl HostPort {
    /// The server that `url` names, if it names one.
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self {
            // Under a scheme that it does not know, `Url` takes an IPv4 address for a name.
            host: Host::parse(url.host_str()?).ok()?,
            port: url.port_or_known_default().unwrap_or_default(),
        })
    }

    /// The name or the address, without the brackets that an IPv6 address has in a URL.
    pub fn name(&self) -> String {
        match &self.host {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        }
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Whether `host` is this machine, by the name `localhost` or by a loopback address.
pub fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

/// Connects to whichever of the server's addresses answers first.
pub(super) async fn connect(server: &HostPort) -> io::Result<TcpStream> {
    let addresses = lookup_host((server.name(), server.port)).await?;
    let stream = race(alternate_families(addresses.collect()), TcpStream::connect).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Orders addresses so that IPv4 and IPv6 take turns, as a network often drops all of one family.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_ipv6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (preferred, others): (Vec<_>, Vec<_>) = addresses
        .into_iter()
        .partition(|address| address.is_ipv6() == prefers_ipv6);

    let mut others = others.into_iter();
    let mut ordered = Vec::new();
    for address in preferred {
        ordered.push(address);
        ordered.extend(others.next());
    }
    ordered.extend(others);
    ordered
}

/// Tries the addresses in order, each as soon as the one before has failed or had its head start.
async fn race<T, F>(addresses: Vec<SocketAddr>, dial: impl Fn(SocketAddr) -> F) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::Error::other("the name has no address");

    loop {
        if let Some(address) = untried.next() {
            attempts.push(timeout(ATTEMPT_TIMEOUT, dial(address)));
        }
        let ended = tokio::select! {
            ended = attempts.next() => ended,
            () = sleep(ATTEMPT_DELAY), if untried.len() > 0 => continue,
        };
        match ended {
            Some(Ok(Ok(stream))) => return Ok(stream),
            Some(Ok(Err(error))) => last_error = error,
            Some(Err(_)) => last_error = io::ErrorKind::TimedOut.into(),
            None => return Err(last_error),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    const SILENT: u16 = 1;
    const REFUSING: u16 = 2;
    const ANSWERING: u16 = 3;

    /// Races pretended servers, and says how long it took.
    async fn race_ports(ports: &[u16]) -> (io::Result<u16>, Duration) {
        let addresses = ports.iter().map(|&port| ([127, 0, 0, 1], port).into());
        let dial = async |address: SocketAddr| match address.port() {
            SILENT => std::future::pending().await,
            REFUSING => Err(io::ErrorKind::ConnectionRefused.into()),
            port => Ok(port),
        };

        let start = Instant::now();
        let outcome = race(addresses.collect(), dial).await;
        (outcome, start.elapsed())
    }

    #[tokio::test(start_paused = true)]
    async fn each_silent_address_costs_a_quarter_of_a_second() {
        let (outcome, elapsed) = race_ports(&[SILENT, SILENT, ANSWERING]).await;
        assert_eq!(outcome.unwrap(), ANSWERING);
        assert_eq!(elapsed, Duration::from_millis(500));
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusing_address_costs_no_time() {
        let (outcome, elapsed) = race_ports(&[REFUSING, ANSWERING]).await;
        assert_eq!(outcome.unwrap(), ANSWERING);
        assert_eq!(elapsed, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_host_whose_addresses_are_all_dead_times_out() {
        let (outcome, elapsed) = race_ports(&[SILENT, REFUSING]).await;
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert_eq!(elapsed, ATTEMPT_TIMEOUT);
    }

    #[test]
    fn the_second_address_tried_is_of_the_other_family() {
        let parse = |texts: [&str; 4]| texts.map(|text| text.parse().unwrap()).to_vec();
        let resolved = parse(["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"]);
        let expected = parse(["[::1]:1", "127.0.0.1:4", "[::1]:2", "[::1]:3"]);
        assert_eq!(alternate_families(resolved), expected);
    }
}
