//! The clock, and the way to each cloud one stage at a time: DNS, TCP and TLS, the log-in.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::timeout;
use url::{Host, Url};

use super::{Finding, Verdict};
use crate::cloud::{Cause, Link, Settings, Status};
use crate::system::net::ConnectError;

/// 2026-12-01. No clock that reads less can be right, as this code is newer.
const EARLIEST_TIME: i64 = 1_796_083_200;
const MOST_SKEW_SECONDS: u64 = 60;
const DNS_PATIENCE: Duration = Duration::from_secs(8);
const TLS_PATIENCE: Duration = Duration::from_secs(10);
const LOGIN_PATIENCE: Duration = Duration::from_secs(20);

const FIX_CLOCK: &str =
    "Let it reach a time server (`timedatectl set-ntp true`), or set the time by hand.";
const FIX_ROUTE: &str = "Check the address, the board's network, and any firewall on the way.";
const FIX_CERTIFICATE: &str =
    "Install ca-certificates, or name the server's own root in `ca_file`.";

/// Both arrays hold the cloud's, then the endpoint's.
pub async fn check(peers: [Option<&Settings>; 2], links: [Option<&Link>; 2]) -> Vec<Finding> {
    let named = ["cloud", "endpoint"]
        .into_iter()
        .zip(peers.into_iter().zip(links));
    let checks = named.filter_map(|(name, (peer, link))| Some(check_peer(name, peer?, link?)));
    let mut findings = join_all(checks)
        .await
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    if findings.is_empty() {
        findings.push(Finding::skip("cloud.login", "no cloud is configured"));
    }
    let skew = links
        .into_iter()
        .flatten()
        .find_map(|link| link.status.borrow().clock_skew_seconds);
    findings.insert(0, clock(Timestamp::now(), skew));
    findings
}

fn clock(now: Timestamp, skew: Option<i64>) -> Finding {
    let reads = format!("it reads {}", now.strftime("%Y-%m-%d %H:%M:%S UTC"));
    match skew {
        _ if now.as_second() < EARLIEST_TIME => {
            Finding::fail("clock", format!("{reads}, which is in the past"), FIX_CLOCK)
        }
        Some(skew) if skew.unsigned_abs() > MOST_SKEW_SECONDS => Finding::fail(
            "clock",
            format!("{reads}, {} s from the cloud's", skew.unsigned_abs()),
            FIX_CLOCK,
        ),
        Some(_) => Finding::pass("clock", format!("{reads}, as the cloud's does")),
        None => Finding::pass("clock", format!("{reads}, which is plausible")),
    }
}

async fn check_peer(name: &str, peer: &Settings, link: &Link) -> Vec<Finding> {
    let way = async {
        let mut urls = peer.urls().await;
        urls.dedup_by_key(|url| {
            (
                url.host_str().map(str::to_owned),
                url.port_or_known_default(),
            )
        });
        let stages = urls.iter().map(async |url| {
            let dns = dns(&format!("{name}.dns"), url).await;
            let check = format!("{name}.tls");
            let tls = if dns.result == Verdict::Fail {
                Finding::skip(&check, "there is no address")
            } else {
                tls(&check, peer, url).await
            };
            [dns, tls]
        });
        join_all(stages).await
    };
    let (way, status) = tokio::join!(way, fresh_status(link));
    way.into_iter()
        .flatten()
        .chain([login(&format!("{name}.login"), &status)])
        .collect()
}

async fn dns(check: &str, url: &Url) -> Finding {
    let Some(Host::Domain(host)) = url.host() else {
        return Finding::skip(check, "the URL has an address, not a name");
    };
    let cause = match timeout(DNS_PATIENCE, tokio::net::lookup_host((host, 0)))
        .await
        .map(|found| found.map(|mut all| all.next()))
    {
        Ok(Ok(Some(address))) => {
            return Finding::pass(check, format!("{host} is {}", address.ip()));
        }
        Ok(Ok(None)) => "it has no address".to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "no name server answered".to_owned(),
    };
    Finding::fail(
        check,
        format!("cannot look up {host}: {cause}"),
        "Check its spelling, the board's network and /etc/resolv.conf.",
    )
}

async fn tls(check: &str, peer: &Settings, url: &Url) -> Finding {
    let host = url.host_str().unwrap_or_default();
    match timeout(TLS_PATIENCE, peer.dialer().connect(url)).await {
        Ok(Ok(_)) if matches!(url.scheme(), "https" | "wss") => {
            Finding::pass(check, format!("the certificate of {host} is good"))
        }
        Ok(Ok(_)) => Finding::skip(
            check,
            format!("{host} answers; {}:// is not encrypted", url.scheme()),
        ),
        Ok(Err(ConnectError::Unreachable(cause))) => Finding::fail(check, cause, FIX_ROUTE),
        Ok(Err(ConnectError::Clock(cause))) => Finding::fail(check, cause, FIX_CLOCK),
        Ok(Err(other)) => Finding::fail(check, other.to_string(), FIX_CERTIFICATE),
        Err(_) => Finding::fail(check, format!("{host} did not answer in time"), FIX_ROUTE),
    }
}

/// A link that is down tries again first, as its last error may be minutes old.
async fn fresh_status(link: &Link) -> Status {
    let mut status = link.status.clone();
    let is_up = |status: &Status| status.online || status.activation.is_some();
    if !is_up(&status.borrow_and_update()) {
        link.connect();
        let settled = async {
            while status.changed().await.is_ok()
                && !{
                    let now = status.borrow();
                    is_up(&now) || now.error.is_some()
                }
            {}
        };
        let _ = timeout(LOGIN_PATIENCE, settled).await;
    }
    link.status.borrow().clone()
}

fn login(check: &str, status: &Status) -> Finding {
    match (status.online, &status.activation, &status.error) {
        (true, ..) => match status.warning {
            Some(warning) => Finding::warn(check, warning, "See clouds.md in the manual."),
            None => Finding::pass(
                check,
                format!("the {} server accepts this speaker", status.protocol),
            ),
        },
        (_, Some(activation), _) => Finding::warn(
            check,
            "this speaker is not activated yet",
            format!("Enter the code {} in the cloud's console.", activation.code),
        ),
        (_, _, Some(fault)) => {
            let fix = match fault.kind {
                Cause::Rejected => {
                    "Check the token or the keys, and that the cloud's console knows this device."
                }
                Cause::Clock => FIX_CLOCK,
                Cause::Certificate => FIX_CERTIFICATE,
                Cause::Configuration => "Correct the setting or the secret that this names.",
                Cause::Protocol => "Check `protocol`, and the path in the URL.",
                Cause::Displaced => {
                    "Give each speaker an `id` of its own, and do not copy /var/lib/speakerd into an image."
                }
                Cause::Closed | Cause::Unreachable | Cause::Timeout => FIX_ROUTE,
            };
            Finding::fail(check, &fault.message, fix)
        }
        _ => Finding::fail(check, "the server did not answer in time", FIX_ROUTE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_fails_when_it_is_in_the_past_or_far_from_the_clouds() {
        let verdict = |time: &str, skew| clock(time.parse().unwrap(), skew).result;
        assert_eq!(verdict("1970-01-01T00:02:00Z", None), Verdict::Fail);
        assert_eq!(verdict("2027-03-01T00:00:00Z", Some(-61)), Verdict::Fail);
        assert_eq!(verdict("2027-03-01T00:00:00Z", Some(60)), Verdict::Pass);
    }
}
