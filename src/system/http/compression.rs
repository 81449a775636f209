//! Undoes the compression of a body, up to a limit on its size.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::Encoding;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

/// The most times that one body may have been compressed.
const MAX_LAYERS: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum CompressionError {
    #[error("it is compressed with {0:.40}, and only gzip and deflate can be read")]
    Unsupported(String),
    #[error("it is compressed more than {MAX_LAYERS} times")]
    TooManyLayers,
    #[error("its compressed data is damaged: {0}")]
    Damaged(#[from] io::Error),
    #[error("it unpacks to more than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

/// The body as it was before the codings that `headers` name were applied.
pub fn decompress<'a>(
    headers: &HeaderMap,
    body: &'a [u8],
    limit: usize,
) -> Result<Cow<'a, [u8]>, CompressionError> {
    let codings = codings(headers);
    if codings.len() > MAX_LAYERS {
        return Err(CompressionError::TooManyLayers);
    }

    let mut body = Cow::Borrowed(body);
    // The response to a HEAD names a coding and has no body.
    for coding in codings.into_iter().rev() {
        if !body.is_empty() {
            body = undo(coding, &body, limit)?.into();
        }
    }
    Ok(body)
}

/// The codings that change the body, in the order in which they were applied.
fn codings(headers: &HeaderMap) -> Vec<String> {
    let content = headers.get_all(CONTENT_ENCODING);
    let transfer = headers.get_all(TRANSFER_ENCODING);

    let mut codings = Vec::new();
    for value in content.iter().chain(&transfer) {
        let value = String::from_utf8_lossy(value.as_bytes()).to_lowercase();
        codings.extend(value.split(',').map(|coding| coding.trim().to_owned()));
    }
    // Some small servers put the character set here.
    let changes_nothing = ["", "identity", "none", "chunked", "binary"];
    codings.retain(|coding| !changes_nothing.contains(&coding.as_str()));
    codings.retain(|coding| Encoding::for_label(coding.as_bytes()).is_none());
    codings
}

fn undo(coding: String, packed: &[u8], limit: usize) -> Result<Vec<u8>, CompressionError> {
    let decoder: Box<dyn Read> = match coding.as_str() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(packed)),
        "deflate" if has_zlib_header(packed) => Box::new(ZlibDecoder::new(packed)),
        // RFC 9110, section 8.4.1.2: some servers leave the zlib wrapper out.
        "deflate" => Box::new(DeflateDecoder::new(packed)),
        _ => return Err(CompressionError::Unsupported(coding)),
    };

    let mut unpacked = Vec::new();
    decoder.take(limit as u64 + 1).read_to_end(&mut unpacked)?;
    if unpacked.len() > limit {
        return Err(CompressionError::TooLarge(limit));
    }
    Ok(unpacked)
}

/// Whether the data starts with the method and the check of RFC 1950.
fn has_zlib_header(packed: &[u8]) -> bool {
    match *packed {
        [method, flags, ..] => {
            method & 0x0F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31)
        }
        _ => false,
    }
}
