//! Bare MCP and HTTP clients, which share no code with the daemon.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{PATIENCE, Running, Speaker, eventually};

pub struct McpClient(BufReader<UnixStream>);

impl McpClient {
    pub fn new(socket: UnixStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    /// Starts `speakerd mcp`.
    pub fn on_stdio(speaker: &Speaker) -> (Running, Self) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let end = || OwnedFd::from(theirs.try_clone().unwrap());
        (
            Running::start(
                speaker
                    .command(&["mcp"])
                    .stdin(end())
                    .stdout(end())
                    .stderr(Stdio::null()),
            ),
            Self::new(ours),
        )
    }

    pub fn send(&mut self, message: &Value) {
        self.0
            .get_mut()
            .write_all(format!("{message}\n").as_bytes())
            .unwrap();
    }

    #[track_caller]
    pub fn next(&mut self) -> Value {
        self.0
            .by_ref()
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn end_input(&self) {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
    }

    #[track_caller]
    pub fn initialize(&mut self) {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        self.send(&json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }));
        assert_eq!(self.next()["result"]["serverInfo"]["name"], "speakerd");
    }

    pub fn start_call(&mut self, tool: &str, arguments: &Value) {
        self.send(&call_message(tool, arguments));
    }

    /// The result, the failure's JSON, or the text of the protocol's error.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        self.start_call(tool, arguments);
        answer(&self.next())
    }
}

fn call_message(tool: &str, arguments: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
}

fn answer(reply: &Value) -> Value {
    let Some(text) = reply["result"]["content"][0]["text"].as_str() else {
        return reply["error"]["message"].clone();
    };
    let answer: Value = text.parse().unwrap();
    assert_eq!(reply["result"]["isError"], answer["ok"] == false);
    answer
}

/// As [`McpClient::call`], without a session. The error is the HTTP status.
pub fn call_over_http(
    speaker: &Speaker,
    token: &str,
    tool: &str,
    arguments: &Value,
) -> Result<Value, u16> {
    let mut message = call_message(tool, arguments);
    message["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let headers = format!(
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n\
         MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"
    );
    Ok(answer(
        &request_over_http(speaker, token, "POST /mcp", &headers, &message.to_string())?
            .parse()
            .unwrap(),
    ))
}

/// The body of a 200, or the status.
pub fn request_over_http(
    speaker: &Speaker,
    token: &str,
    line: &str,
    headers: &str,
    body: &str,
) -> Result<String, u16> {
    let address = eventually(|| {
        speaker.status()["mcp"]["listening"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| speaker.log())
    });
    let (mut stream, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let length = if body.is_empty() {
        String::new()
    } else {
        format!("\r\nContent-Length: {}", body.len())
    };
    let usual =
        format!("Host: {address}\r\nConnection: close\r\nAuthorization: Bearer {token}{length}");
    stream
        .write_all(format!("{line} HTTP/1.1\r\n{headers}{usual}\r\n\r\n{body}").as_bytes())
        .unwrap();
    stream.read_to_string(&mut reply).unwrap();
    match reply.split(' ').nth(1).unwrap().parse().unwrap() {
        200 => Ok(reply.split_once("\r\n\r\n").unwrap().1.to_owned()),
        status => Err(status),
    }
}
