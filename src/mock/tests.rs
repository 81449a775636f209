//! The stand-in against a bare device on loopback.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::dialect::Frame;
use super::error::CommandError;
use super::{Options, Protocol, ScriptCommand, ScriptRunner};

/// An Opus packet of 20 ms of silence.
const SILENCE: &[u8] = &[0xf8, 0xff, 0xfe];

struct Device {
    socket: WebSocketStream<TcpStream>,
    session_id: Value,
}

impl Device {
    /// Connects, says hello and lists no tools.
    async fn connect(url: &str) -> Self {
        let mut request = url.into_client_request().unwrap();
        for name in ["device-id", "client-id", "protocol-version"] {
            request.headers_mut().insert(name, 1.into());
        }
        let address = request.uri().authority().unwrap().to_string();
        let stream = TcpStream::connect(address).await.unwrap();
        let (socket, _) = tokio_tungstenite::client_async(request, stream)
            .await
            .unwrap();
        let mut device = Self {
            socket,
            session_id: Value::Null,
        };

        let hello = json!({
            "type": "hello", "transport": "websocket", "version": 1, "features": { "mcp": true },
            "audio_params": { "format": "opus", "sample_rate": 16_000, "channels": 1 },
        });
        device.send(hello).await;
        device.session_id = device.receive().await["session_id"].take();
        for result in [json!({}), json!({ "tools": [] })] {
            let id = device.receive().await["payload"]["id"].take();
            let response = json!({ "jsonrpc": "2.0", "id": id, "result": result });
            device
                .send(json!({ "type": "mcp", "payload": response }))
                .await;
        }
        device
    }

    async fn send(&mut self, mut message: Value) {
        message["session_id"] = self.session_id.clone();
        self.socket
            .send(Frame::text(message.to_string()))
            .await
            .unwrap();
    }

    async fn receive(&mut self) -> Value {
        let frame = self.socket.next().await.unwrap().unwrap();
        frame.to_text().unwrap().parse().unwrap()
    }

    async fn ask(&mut self) {
        self.send(json!({ "type": "listen", "state": "detect", "text": "Why?" }))
            .await;
    }
}

/// A stand-in, its URL, and a device that is ready on it.
async fn connected() -> (ScriptRunner, String, Device) {
    let options = Options {
        protocol: Protocol::Xiaozhi,
        listen: ([127, 0, 0, 1], 0).into(),
        require: None,
        activation: None,
        record: None,
    };
    let mut runner = ScriptRunner::start(options, drop).await.unwrap();
    let configuration: toml::Table = runner.configuration().parse().unwrap();
    let url = configuration["cloud"]["url"].as_str().unwrap().to_owned();

    let device = runner.serve_during(Device::connect(&url)).await;
    perform(&mut runner, "wait device").await.unwrap();
    (runner, url, device)
}

async fn perform(runner: &mut ScriptRunner, line: &str) -> Result<(), CommandError> {
    runner
        .perform(ScriptCommand::parse(line).unwrap().unwrap())
        .await
}

/// How many rules a device breaks that sends so many packets straight after a question.
async fn violations_by_packets_after_a_question(packets: usize) -> usize {
    let (mut runner, _, mut device) = connected().await;
    device.ask().await;
    for _ in 0..packets {
        device.socket.send(Frame::binary(SILENCE)).await.unwrap();
    }
    device.ask().await;

    for _ in 0..2 {
        perform(&mut runner, "wait question").await.unwrap();
    }
    runner.violations()
}

#[tokio::test]
async fn one_packet_may_follow_a_question() {
    assert_eq!(violations_by_packets_after_a_question(1).await, 0);
}

#[tokio::test]
async fn a_second_packet_after_a_question_breaks_a_rule() {
    assert_eq!(violations_by_packets_after_a_question(2).await, 1);
}

#[tokio::test]
async fn a_wait_goes_on_when_the_device_closes_and_connects_again() {
    let (mut runner, url, mut first) = connected().await;
    let renew = async {
        first.socket.close(None).await.unwrap();
        let mut second = Device::connect(&url).await;
        second.ask().await;
        second
    };

    let (waited, _second) = tokio::join!(perform(&mut runner, "wait question"), renew);
    waited.unwrap();
    assert_eq!(runner.violations(), 0);
}

#[tokio::test]
async fn a_replaced_connection_stays_open_until_the_device_closes_it() {
    let (mut runner, url, mut first) = connected().await;
    let _second = runner.serve_during(Device::connect(&url)).await;

    first.socket.close(None).await.unwrap();
    assert!(first.socket.next().await.unwrap().unwrap().is_close());
}

#[tokio::test]
async fn a_call_fails_when_its_connection_is_replaced() {
    let (mut runner, url, _first) = connected().await;
    let mut call = std::pin::pin!(perform(&mut runner, "call self.lamp.set"));

    // The handshake cannot finish once the call has failed, as nothing serves it then.
    let outcome = tokio::select! {
        biased;
        outcome = &mut call => outcome,
        _second = Device::connect(&url) => call.await,
    };
    assert!(matches!(outcome, Err(CommandError::DeviceLeft(_))));
}
