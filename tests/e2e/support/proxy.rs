//! A loopback proxy that ends TLS, and misbehaves on request.

use std::net::TcpListener as Listener;
use std::sync::Arc;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Fine,
    /// Open connections and new ones are reset.
    Reset,
    /// Open connections stay open and pass nothing, for ever. New ones hang in the TLS handshake.
    Silence,
    /// What the device sends is no longer read, while the cloud is still heard.
    Deaf,
    /// Up to 300 ms of delay on everything.
    Jitter,
    ExpiredCertificate,
    ForeignCertificate,
}

pub struct Proxy {
    pub address: String,
    /// The root that a device must trust, as PEM.
    pub root: String,
    weather: watch::Sender<Weather>,
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
        .distinguished_name
        .push(rcgen::DnType::CommonName, uuid::Uuid::new_v4().to_string());
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

fn acceptor(authority: &CertifiedIssuer<'_, KeyPair>, last_year: i32) -> TlsAcceptor {
    let (mut parameters, key) = (
        CertificateParams::new(["127.0.0.1".into()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    (parameters.not_before, parameters.not_after) =
        (date_time_ymd(2020, 1, 1), date_time_ymd(last_year, 1, 1));
    let chain = vec![parameters.signed_by(&key, authority).unwrap().der().clone()];
    #[expect(deprecated, reason = "ring is the only provider here")]
    let configuration = rustls::ServerConfig::builder().with_no_client_auth();
    TlsAcceptor::from(Arc::new(
        configuration
            .with_single_cert(chain, key.serialize_der().try_into().unwrap())
            .unwrap(),
    ))
}

impl Proxy {
    pub fn to(target: &str) -> Self {
        let listener = Listener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (own, (weather, mut forecast)) = (authority(), watch::channel(Weather::Fine));
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            root: own.pem(),
            weather,
        };
        let (valid, expired, foreign) = (
            acceptor(&own, 2200),
            acceptor(&own, 2021),
            acceptor(&authority(), 2200),
        );
        let (target, present) = (target.to_owned(), forecast.clone());
        let serve = async move {
            let listener = TcpListener::from_std(listener).unwrap();
            let mut abandoned = Vec::new();
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_zero_linger().unwrap();
                let tls = match *present.borrow() {
                    Weather::Reset => continue,
                    Weather::Silence => {
                        abandoned.push(stream);
                        continue;
                    }
                    Weather::ExpiredCertificate => &expired,
                    Weather::ForeignCertificate => &foreign,
                    _ => &valid,
                };
                tokio::spawn(relay(tls.accept(stream), target.clone(), present.clone()));
            }
        };
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(async {
                    tokio::spawn(serve);
                    while forecast.changed().await.is_ok() {}
                });
        });
        proxy
    }

    pub fn set(&self, weather: Weather) {
        self.weather.send_replace(weather);
    }
}

async fn relay(
    handshake: tokio_rustls::Accept<TcpStream>,
    target: String,
    weather: watch::Receiver<Weather>,
) -> std::io::Result<()> {
    let (device, cloud) = (handshake.await?, TcpStream::connect(target).await?);
    let ((from_device, to_device), (from_cloud, to_cloud)) =
        (tokio::io::split(device), cloud.into_split());
    let mut forecast = weather.clone();
    tokio::select! {
        () = pass(from_device, to_cloud, weather.clone(), &[Weather::Silence, Weather::Deaf]) => {}
        () = pass(from_cloud, to_device, weather, &[Weather::Silence]) => {}
        _ = forecast.wait_for(|it| matches!(it, Weather::Reset | Weather::ExpiredCertificate | Weather::ForeignCertificate)) => {}
    }
    Ok(())
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    weather: watch::Receiver<Weather>,
    fatal: &[Weather],
) {
    let (queue, mut queued) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
    let read = async move {
        let (mut random, mut buffer) = (fastrand::Rng::with_seed(1), vec![0; 16_384]);
        loop {
            let length = from.read(&mut buffer).await.unwrap_or(0);
            if fatal.contains(&*weather.borrow()) {
                std::future::pending::<()>().await;
            }
            let delay = if *weather.borrow() == Weather::Jitter {
                random.u64(0..=300)
            } else {
                0
            };
            if length == 0
                || queue
                    .send((
                        Instant::now() + Duration::from_millis(delay),
                        buffer[..length].to_vec(),
                    ))
                    .is_err()
            {
                return;
            }
        }
    };
    let write = async {
        while let Some((due, bytes)) = queued.recv().await {
            tokio::time::sleep_until(due).await;
            let _ = to.write_all(&bytes).await.and(to.flush().await);
        }
    };
    tokio::join!(read, write);
}
