//! A small IoT platform with a few lights, for `plugins/iot-light.toml`. Each light shows one way that a call can end.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::system::Lock;

const COLORS: [&str; 4] = ["冷白", "自然白", "暖黄", "暖白"];
const SLOW_ANSWER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Quirk {
    None,
    Offline,
    /// It changes at once, and says so much later.
    Slow,
    SomebodyElses,
}

const LIGHTS: [(&str, &str, Quirk); 5] = [
    ("light-bedroom-01", "卧室灯", Quirk::None),
    ("light-living-01", "客厅灯", Quirk::None),
    ("light-garage-01", "车库灯", Quirk::Offline),
    ("light-attic-01", "阁楼灯", Quirk::Slow),
    ("light-neighbour-01", "邻居的灯", Quirk::SomebodyElses),
];

#[derive(Clone, Deserialize)]
struct Setting {
    brightness: u8,
    color: String,
}

struct Platform {
    token: Option<String>,
    settings: Mutex<Vec<Setting>>,
    report: Box<dyn Fn(String) + Send + Sync>,
}

/// Serves until accepting fails. `report` gets a line for each change to a light.
pub async fn serve_iot(
    socket: TcpListener,
    token: Option<String>,
    report: impl Fn(String) + Send + Sync + 'static,
) -> std::io::Error {
    let settings = Mutex::new(vec![
        Setting {
            brightness: 100,
            color: COLORS[1].into()
        };
        LIGHTS.len()
    ]);
    let platform = Arc::new(Platform {
        token,
        settings,
        report: Box::new(report),
    });
    loop {
        let (stream, platform) = match socket.accept().await {
            Ok((stream, _)) => (stream, platform.clone()),
            Err(error) => return error,
        };
        tokio::spawn(async move {
            let answer = service_fn(|request| async {
                Ok::<_, Infallible>(respond(platform.answer(request).await))
            });
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), answer)
                .await
        });
    }
}

impl Platform {
    async fn answer(
        &self,
        request: Request<Incoming>,
    ) -> Result<Value, (StatusCode, &'static str)> {
        let (head, body) = request.into_parts();
        let is_shown = |token| {
            head.headers
                .get(AUTHORIZATION)
                .is_some_and(|given| *given == format!("Bearer {token}"))
        };
        if !self.token.as_ref().is_none_or(is_shown) {
            return Err((StatusCode::UNAUTHORIZED, "wrong token"));
        }
        let (id, sets) = match (
            &head.method,
            &head.uri.path().split('/').collect::<Vec<_>>()[..],
        ) {
            (&Method::GET, ["", "devices", id]) => (*id, false),
            (&Method::PUT, ["", "devices", id, "light"]) => (*id, true),
            _ => {
                return Err((
                    StatusCode::NOT_FOUND,
                    "use GET /devices/ID or PUT /devices/ID/light",
                ));
            }
        };
        let index = LIGHTS
            .iter()
            .position(|(own, ..)| *own == id)
            .ok_or((StatusCode::NOT_FOUND, "no such device"))?;
        let (_, name, quirk) = LIGHTS[index];
        match quirk {
            Quirk::SomebodyElses => {
                return Err((
                    StatusCode::FORBIDDEN,
                    "this device belongs to another account",
                ));
            }
            Quirk::Offline if sets => {
                return Err((StatusCode::SERVICE_UNAVAILABLE, "the device is offline"));
            }
            _ => {}
        }
        if sets {
            let body = Limited::new(body, 4096)
                .collect()
                .await
                .map(|body| body.to_bytes())
                .unwrap_or_default();
            let is_valid = |setting: &Setting| {
                setting.brightness <= 100 && COLORS.contains(&setting.color.as_str())
            };
            let setting = serde_json::from_slice(&body).ok().filter(is_valid);
            let setting = setting.ok_or((
                StatusCode::BAD_REQUEST,
                "needs a brightness up to 100 and a known color",
            ))?;
            (self.report)(format!("{id}: {}% {}", setting.brightness, setting.color));
            self.settings.locked()[index] = setting;
            if quirk == Quirk::Slow {
                tokio::time::sleep(SLOW_ANSWER).await;
            }
        }
        let Setting { brightness, color } = self.settings.locked()[index].clone();
        Ok(
            json!({ "id": id, "name": name, "online": quirk != Quirk::Offline, "brightness": brightness, "color": color }),
        )
    }
}

fn respond(answer: Result<Value, (StatusCode, &str)>) -> Response<Full<Bytes>> {
    let status = answer
        .as_ref()
        .map_or_else(|(status, _)| *status, |_| StatusCode::OK);
    let mut response = Response::new(
        answer
            .unwrap_or_else(|(_, error)| json!({ "error": error }))
            .to_string()
            .into(),
    );
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
