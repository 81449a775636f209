//! The listener's responses.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::combinators::{BoxBody, UnsyncBoxBody};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Body;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use tokio_util::sync::DropGuard;

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A response whose whole body is at hand.
pub fn complete(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(Full::from(body).boxed_unsync());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Ties a streamed response to the token of `under_way`: when either ends, so does the other.
pub fn cancellable(
    response: hyper::Response<BoxBody<Bytes, Infallible>>,
    under_way: DropGuard,
) -> Response {
    response.map(|body| {
        if body.size_hint().exact().is_some() {
            return body.boxed_unsync();
        }
        let cancelled = async move { under_way.token().cancelled().await };
        StreamBody::new(BodyStream::new(body).take_until(cancelled)).boxed_unsync()
    })
}
