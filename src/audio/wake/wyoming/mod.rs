//! A client for Wyoming wake word servers.

mod choice;
mod error;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod session;
#[cfg(test)]
mod tests;

use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;
use url::Url;

use crate::audio::detector::Chunk;
use crate::system::net::{Connection, Dialer};
use choice::Choice;
use error::Fault;
pub use error::WyomingError;
use session::{ANSWER_TIMEOUT, Session};

/// Streams until the word is heard, and gives the microphone's position where the request begins.
///
/// `on_answer` is called for each sign of life, with any doubt that the server listens for a word.
pub async fn detect(
    url: &Url,
    name: Option<&str>,
    chunks: &mut Receiver<Chunk>,
    mut on_answer: impl FnMut(Option<WyomingError>),
) -> Result<u64, WyomingError> {
    let session = Session::new(connect(url).await?, name);
    let on_answer = |doubt: Option<Fault>| on_answer(doubt.map(|fault| server_error(url, fault)));
    let detected = session.detect(chunks, on_answer).await;
    detected.map_err(|fault| server_error(url, fault))
}

/// Checks that the server answers and has the word, and says what it would listen for.
pub async fn probe(url: &Url, name: Option<&str>) -> Result<String, WyomingError> {
    let mut session = Session::new(connect(url).await?, name);
    let word = match session.negotiate().await {
        Ok(Choice::Named(name)) => format!("{name:?}"),
        Ok(Choice::ServerDefault) => "its default word".to_owned(),
        Ok(Choice::Doubtful(fault)) | Err(fault) => return Err(server_error(url, fault)),
    };
    Ok(format!("the server at {} listens for {word}", address(url)))
}

async fn connect(url: &Url) -> Result<Box<dyn Connection>, WyomingError> {
    match timeout(ANSWER_TIMEOUT, Dialer::new(None).connect(url)).await {
        Ok(connection) => Ok(connection?),
        Err(_) => Err(server_error(url, Fault::Silent)),
    }
}

fn server_error(url: &Url, fault: Fault) -> WyomingError {
    let address = address(url);
    WyomingError::Server { address, fault }
}

fn address(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    format!("{host}:{}", url.port().unwrap_or_default())
}
