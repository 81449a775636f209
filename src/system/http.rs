//! One HTTP/1.1 request on one connection. Connecting is a separate step, so a caller knows whether the request left.

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::header::{CONTENT_TYPE, HOST, HeaderMap};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use url::{Position, Url};

use super::net::Connection;

pub struct Reply {
    pub status: StatusCode,
    /// Whether it claims to be.
    pub is_json: bool,
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("the reply is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("{0}")]
    Broken(String),
}

/// Follows no redirect and never retries. Dropping the future closes the connection.
pub async fn exchange(
    connection: Box<dyn Connection>,
    method: Method,
    url: &Url,
    headers: HeaderMap,
    body: Bytes,
    limit: usize,
) -> Result<Reply, HttpError> {
    let broken = |error: &dyn std::error::Error| HttpError::Broken(error.to_string());
    let request = Request::builder()
        .method(method)
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
    let mut request = request
        .body(Full::new(body))
        .map_err(|error| broken(&error))?;
    request.headers_mut().extend(headers);
    let handshake = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(connection))
        .await;
    let (mut sender, driver) = handshake.map_err(|error| broken(&error))?;
    let reply = async {
        let (head, body) = sender
            .send_request(request)
            .await
            .map_err(|error| broken(&error))?
            .into_parts();
        let media_type = head
            .headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok()?.split(';').next());
        let is_json =
            media_type.is_some_and(|name| name == "application/json" || name.ends_with("+json"));
        match Limited::new(body, limit).collect().await {
            Ok(body) => Ok(Reply {
                status: head.status,
                is_json,
                body: body.to_bytes(),
            }),
            Err(error) if error.is::<LengthLimitError>() => Err(HttpError::TooLarge(limit)),
            Err(error) => Err(broken(&*error)),
        }
    };
    let drive = async {
        // A broken connection shows in the reply.
        let _ = driver.await;
        std::future::pending().await
    };
    tokio::select! {
        reply = reply => reply,
        never = drive => never,
    }
}
