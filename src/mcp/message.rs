//! Parses a client's message within the limits, or says what is wrong with it.

use std::fmt;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde::Deserializer;
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};

use crate::config::json::{MAX_VALUES, check_bounded};

/// The most bytes in one message from a client.
pub const MAX_MESSAGE_BYTES: usize = 2 << 20;

pub fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Parses one message. The error is the one to answer with.
pub fn parse(bytes: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
    if check_bounded(bytes).is_err() {
        let error = format!("The message has more than the limit of {MAX_VALUES} JSON values.");
        return Err(ErrorData::invalid_request(error, None));
    }

    serde_json::from_slice(bytes).map_err(|error| {
        if error.is_data() {
            ErrorData::invalid_request("This is not one JSON-RPC 2.0 message.", None)
        } else {
            let error = format!("This is not JSON within a nesting of 128: {error}.");
            ErrorData::parse_error(error, None)
        }
    })
}

/// The id of a request that cannot be parsed, so that its sender does not wait for ever.
pub fn find_id(bytes: &[u8]) -> Option<RequestId> {
    // `RequestId` itself would first parse whatever is there, at any cost.
    let number = find_id_of_type(bytes).map(RequestId::Number);
    number.or_else(|| find_id_of_type(bytes).map(|id: String| RequestId::String(id.into())))
}

fn find_id_of_type<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let mut id = None;
    // It fails at or after the id, as the rest is not read.
    let _ = serde_json::Deserializer::from_slice(bytes).deserialize_map(IdFinder(&mut id));
    id
}

/// Skips the members of an object up to `id`, and stores that.
struct IdFinder<'a, T>(&'a mut Option<T>);

impl<'de, T: DeserializeOwned> Visitor<'de> for IdFinder<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            if key == "id" {
                *self.0 = members.next_value()?;
                break;
            }
            members.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
