//! A bare WebSocket server for tests that choose every frame. It shares no code with the daemon.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::{Message, WebSocket, accept_hdr};

use super::{WAIT_TIMEOUT, eventually};

/// The tool `gated`, which runs until the file `gate` holds 1.
pub const GATED_TOOL: &str = r#"
    [device.gate]
    kind = "sysfs"
    path = "gate"
    [[tool]]
    name = "gated"
    description = "d"
    timeout = "1min"
    steps = [{ device = "gate", as = "open", until = "{{ open == 1 }}" }]
"#;

/// A listener on loopback.
pub struct Cloud(TcpListener);

impl Cloud {
    pub fn listen() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    /// The section that points a daemon here. Keys can be added to its end.
    ///
    /// A peer answers pings and takes a new connection only when its test says so, hence the slow
    /// heartbeat and the long idle limit.
    pub fn xiaozhi(&self) -> String {
        format!(
            "[cloud]\nprotocol = \"xiaozhi\"\nurl = \"ws://{}/\"\n\
             heartbeat = \"10min\"\nidle_limit = \"24h\"\n",
            self.address()
        )
    }

    #[track_caller]
    pub fn accept_tcp(&self) -> TcpStream {
        let (stream, _) = eventually(|| self.0.accept().map_err(|_| "nobody dialled".into()));
        stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    #[track_caller]
    pub fn accept(&self) -> Peer {
        let mut request = Request::default();
        let keep = |seen: &Request, response: Response| {
            request = seen.clone();
            Ok(response)
        };
        let socket = accept_hdr(self.accept_tcp(), keep).unwrap();
        Peer {
            socket,
            request,
            audio: Vec::new(),
        }
    }

    /// Accepts a Xiaozhi device, greets it and lists its tools.
    #[track_caller]
    pub fn accept_xiaozhi(&self) -> (Peer, Vec<Value>) {
        let mut peer = self.accept();
        let tools = peer.greet();
        (peer, tools)
    }
}

/// The server's end of one connection.
pub struct Peer {
    pub socket: WebSocket<TcpStream>,
    pub request: Request,
    /// The binary frames that were passed on the way to text.
    pub audio: Vec<Vec<u8>>,
}

impl Peer {
    /// Answers a Xiaozhi device's hello, and returns its list of tools.
    #[track_caller]
    pub fn greet(&mut self) -> Vec<Value> {
        assert_eq!(self.next()["type"], "hello");
        self.send(&json!({ "type": "hello", "transport": "websocket", "session_id": "s" }));

        let mut tools = Vec::new();
        let mut cursor = json!("");
        while !cursor.is_null() {
            self.request(2, "tools/list", json!({ "cursor": cursor }));
            let page = self.next_of("mcp")["payload"]["result"].take();
            tools.extend(page["tools"].as_array().unwrap().clone());
            cursor = page["nextCursor"].clone();
        }
        tools
    }

    pub fn send(&mut self, message: &Value) {
        self.socket
            .send(Message::text(message.to_string()))
            .unwrap();
    }

    pub fn send_binary(&mut self, bytes: &[u8]) {
        self.socket.send(Message::binary(bytes.to_vec())).unwrap();
    }

    /// The next text frame.
    #[track_caller]
    pub fn next(&mut self) -> Value {
        // The daemon's pings would keep a plain read from ever timing out.
        let deadline = std::time::Instant::now() + WAIT_TIMEOUT;
        loop {
            assert!(std::time::Instant::now() < deadline, "no text frame came");
            match self.socket.read().unwrap() {
                Message::Text(text) => {
                    assert!(text.len() < 8000, "a frame of {} bytes", text.len());
                    return serde_json::from_str(&text).unwrap();
                }
                Message::Binary(bytes) => self.audio.push(bytes.to_vec()),
                _ => {}
            }
        }
    }

    #[track_caller]
    pub fn next_of(&mut self, kind: &str) -> Value {
        std::iter::repeat_with(|| self.next())
            .find(|message| message["type"] == kind)
            .unwrap()
    }

    /// Sends a Xiaozhi MCP request.
    pub fn request(&mut self, id: u64, method: &str, params: Value) {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.send(&json!({ "type": "mcp", "payload": request }));
    }

    pub fn start_call(&mut self, id: u64, tool: &str, arguments: Value) {
        self.request(
            id,
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
    }

    /// The next answer to a Xiaozhi call: its id, and the JSON in its text.
    #[track_caller]
    pub fn answer(&mut self) -> (u64, Value) {
        let reply = self.next_of("mcp")["payload"].take();
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{reply}"));
        (
            reply["id"].as_u64().unwrap(),
            serde_json::from_str(text).unwrap(),
        )
    }

    /// Sends a whole Xiaozhi reply at once.
    pub fn reply(&mut self, packets: &[Vec<u8>]) {
        self.send(&json!({ "type": "tts", "state": "start" }));
        for packet in packets {
            self.send_binary(packet);
        }
        self.send(&json!({ "type": "tts", "state": "stop" }));
    }
}
