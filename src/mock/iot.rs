//! A small IoT platform with a few lights, for `plugins/iot-light.toml`.
//!
//! Each light shows one way in which a call can end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::system::Lock;

const COLORS: [&str; 4] = ["冷白", "自然白", "暖黄", "暖白"];
const SLOW_ANSWER_DELAY: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    Normal,
    Offline,
    /// It changes at once, and says so much later.
    Slow,
    /// It belongs to another account.
    Foreign,
}

struct Light {
    id: &'static str,
    name: &'static str,
    behaviour: Behaviour,
    setting: Mutex<Setting>,
}

#[derive(Deserialize)]
struct Setting {
    brightness: u8,
    color: String,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("wrong token")]
    WrongToken,
    #[error("use GET /devices/ID or PUT /devices/ID/light")]
    UnknownRoute,
    #[error("no such device")]
    UnknownDevice,
    #[error("this device belongs to another account")]
    ForeignDevice,
    #[error("the device is offline")]
    Offline,
    #[error("needs a brightness up to 100 and a known color")]
    InvalidSetting,
}

struct Platform {
    token: Option<String>,
    lights: [Light; 5],
    report: Box<dyn Fn(String) + Send + Sync>,
}

/// Serves until accepting fails. `report` gets a line for each change to a light.
pub async fn serve_iot(
    socket: TcpListener,
    token: Option<String>,
    report: impl Fn(String) + Send + Sync + 'static,
) -> std::io::Error {
    let platform = Arc::new(Platform {
        token,
        lights: [
            Light::new("light-bedroom-01", "卧室灯", Behaviour::Normal),
            Light::new("light-living-01", "客厅灯", Behaviour::Normal),
            Light::new("light-garage-01", "车库灯", Behaviour::Offline),
            Light::new("light-attic-01", "阁楼灯", Behaviour::Slow),
            Light::new("light-neighbour-01", "邻居的灯", Behaviour::Foreign),
        ],
        report: Box::new(report),
    });

    loop {
        let stream = match socket.accept().await {
            Ok((stream, _)) => TokioIo::new(stream),
            Err(error) => return error,
        };
        let platform = platform.clone();
        let service = service_fn(move |request| platform.clone().respond(request));
        tokio::spawn(http1::Builder::new().serve_connection(stream, service));
    }
}

impl Platform {
    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> hyper::http::Result<Response<Full<Bytes>>> {
        let (status, body) = match self.route(request).await {
            Ok(light) => (StatusCode::OK, light),
            Err(refusal) => (refusal.status(), json!({ "error": refusal.to_string() })),
        };
        Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string().into())
    }

    async fn route(&self, request: Request<Incoming>) -> Result<Value, Refusal> {
        let (head, body) = request.into_parts();
        if let Some(token) = &self.token {
            let given = head.headers.get(AUTHORIZATION);
            if given.is_none_or(|given| *given != format!("Bearer {token}")) {
                return Err(Refusal::WrongToken);
            }
        }

        let segments: Vec<&str> = head.uri.path().split('/').collect();
        match (&head.method, &segments[..]) {
            (&Method::GET, ["", "devices", id]) => Ok(self.light(id)?.describe()),
            (&Method::PUT, ["", "devices", id, "light"]) => self.set(self.light(id)?, body).await,
            _ => Err(Refusal::UnknownRoute),
        }
    }

    fn light(&self, id: &str) -> Result<&Light, Refusal> {
        match self.lights.iter().find(|light| light.id == id) {
            Some(light) if light.behaviour == Behaviour::Foreign => Err(Refusal::ForeignDevice),
            Some(light) => Ok(light),
            None => Err(Refusal::UnknownDevice),
        }
    }

    async fn set(&self, light: &Light, body: Incoming) -> Result<Value, Refusal> {
        if light.behaviour == Behaviour::Offline {
            return Err(Refusal::Offline);
        }
        let setting = Setting::read(body).await.ok_or(Refusal::InvalidSetting)?;
        (self.report)(format!(
            "{}: {}% {}",
            light.id, setting.brightness, setting.color
        ));
        *light.setting.locked() = setting;

        if light.behaviour == Behaviour::Slow {
            tokio::time::sleep(SLOW_ANSWER_DELAY).await;
        }
        Ok(light.describe())
    }
}

impl Light {
    fn new(id: &'static str, name: &'static str, behaviour: Behaviour) -> Self {
        let setting = Mutex::new(Setting {
            brightness: 100,
            color: COLORS[1].into(),
        });
        Self {
            id,
            name,
            behaviour,
            setting,
        }
    }

    fn describe(&self) -> Value {
        let setting = self.setting.locked();
        json!({
            "id": self.id,
            "name": self.name,
            "online": self.behaviour != Behaviour::Offline,
            "brightness": setting.brightness,
            "color": setting.color,
        })
    }
}

impl Setting {
    /// The setting in a request's body, if it is a valid one.
    async fn read(body: Incoming) -> Option<Self> {
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await.ok()?;
        let setting: Self = serde_json::from_slice(&body.to_bytes()).ok()?;
        let is_valid = setting.brightness <= 100 && COLORS.contains(&setting.color.as_str());
        is_valid.then_some(setting)
    }
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Self::WrongToken => StatusCode::UNAUTHORIZED,
            Self::UnknownRoute | Self::UnknownDevice => StatusCode::NOT_FOUND,
            Self::ForeignDevice => StatusCode::FORBIDDEN,
            Self::Offline => StatusCode::SERVICE_UNAVAILABLE,
            Self::InvalidSetting => StatusCode::BAD_REQUEST,
        }
    }
}
