//! Fetches a wake word's manifest and model from Home Assistant, and checks them.

use std::time::Duration;

use bytes::Bytes;
use hyper::{HeaderMap, Method, StatusCode};
use tokio::time::timeout;
use url::Url;

use super::models::{DownloadedWord, hash_of};
use crate::backend::home_assistant::api::WakeWordOffer;
use crate::system::http::{HttpError, exchange};
use crate::system::net::{ConnectError, Dialer};
use crate::system::{Blocking, BlockingError};

/// The makers' models have less than 130 KiB.
const MAX_FILE_BYTES: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// A word that cannot be had. It names the server, as Home Assistant's own address may be wrong.
#[derive(Debug, thiserror::Error)]
#[error("cannot get the wake word {id:?} from {server}: {cause}")]
pub struct DownloadError {
    id: String,
    server: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("its URL is not that of a .json file on an HTTP server")]
    Url,
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    #[error("that took more than {} s", TIMEOUT.as_secs())]
    TooSlow,
    #[error("its model is not the one that was offered; restart Home Assistant after a change")]
    WrongHash,
    #[error(transparent)]
    Model(#[from] micro_wake_word::Cause),
    #[error(transparent)]
    Loading(#[from] BlockingError),
}

/// Gives a word whose model is the one on offer, and has loaded.
pub async fn download(
    dialer: &Dialer,
    offer: &WakeWordOffer,
) -> Result<DownloadedWord, DownloadError> {
    let fetched = timeout(TIMEOUT, fetch_word(dialer, offer)).await;

    let fetched = fetched.unwrap_or(Err(Cause::TooSlow));
    fetched.map_err(|cause| DownloadError {
        id: offer.id.clone(),
        server: match Url::parse(&offer.url) {
            Ok(url) if url.has_host() => url.origin().ascii_serialization(),
            _ => "Home Assistant".to_owned(),
        },
        cause,
    })
}

async fn fetch_word(dialer: &Dialer, offer: &WakeWordOffer) -> Result<DownloadedWord, Cause> {
    let stem = offer.url.strip_suffix(".json").ok_or(Cause::Url)?;
    let manifest = fetch_file(dialer, &offer.url).await?;
    let model = fetch_file(dialer, &format!("{stem}.tflite")).await?;

    let offer = offer.clone();
    let load = move |(): &mut ()| {
        if !hash_of(&model).eq_ignore_ascii_case(&offer.hash) {
            return Err(Cause::WrongHash);
        }
        Ok(DownloadedWord::new(offer.id, &manifest, &model)?)
    };
    Blocking::new(()).run(load).await?
}

async fn fetch_file(dialer: &Dialer, url: &str) -> Result<Bytes, Cause> {
    let url = Url::parse(url).map_err(|_| Cause::Url)?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Cause::Url);
    }

    let connection = dialer.connect(&url).await?;
    let headers = HeaderMap::new();
    let body = Bytes::new();
    let response = exchange(connection, Method::GET, &url, headers, body, MAX_FILE_BYTES).await?;
    match response.status {
        StatusCode::OK => Ok(response.body),
        status => Err(Cause::Status(status)),
    }
}
