//! Each stated limit, just under and just over, with the daemon's memory capped at 256 MiB.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::support::*;

const MIB: usize = 1 << 20;

fn capped(toml: &str) -> Speaker {
    let mut speaker = Speaker::new(toml);
    speaker.launch(&mut speaker.run_after("ulimit -d 262144"));
    speaker
}

#[test]
fn the_size_of_a_file_and_the_numbers_of_tools_and_steps() {
    let speaker = capped("");
    let file = |bytes: usize| format!("#{}\n", "x".repeat(bytes - 2));
    let tools = |count| {
        (0..count)
            .map(|n| format!("[[tool]]\nname = \"t{n}\"\ndescription = \"d\"\nresult = {{}}\n"))
            .collect()
    };
    let steps = |count| {
        format!(
            "[[tool]]\nname = \"t\"\ndescription = \"d\"\nsteps = [{}]\n",
            "{ let = { a = 1 } },".repeat(count)
        )
    };

    type Content<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(Content<'_>, usize, &str); 3] = [
        (&file, 4 * MIB, "limit of 4 MiB"),
        (&tools, 5000, "limit of 5000 tools"),
        (&steps, 64, "limit of 64 steps"),
    ];
    for (content, limit, message) in cases {
        speaker.write("tools.d/big.toml", content(limit));
        speaker.ok(&["reload"]);
        speaker.write("tools.d/big.toml", content(limit + 1));
        assert!(
            speaker.fails(78, &["reload"]).contains(message),
            "{message}"
        );
    }
}

/// A ping whose frame also holds `padding`, as JSON text.
fn padded_ping(id: u8, padding: &str) -> String {
    format!(r#"{{"type":"mcp","payload":{{"id":{id},"method":"ping"}},"padding":{padding}}}"#)
}

#[test]
fn a_frame_past_a_limit_or_malformed_is_skipped_and_the_next_is_answered() {
    let cloud = Cloud::listen();
    let _speaker = capped(&cloud.xiaozhi());
    let (mut peer, _) = cloud.accept_xiaozhi();

    let sized = |id, bytes: usize| {
        let text = "x".repeat(bytes - padded_ping(id, "\"\"").len());
        padded_ping(id, &format!("\"{text}\""))
    };
    let nested = |id, depth| padded_ping(id, &("[".repeat(depth) + &"]".repeat(depth)));
    let frames = [
        sized(1, 2 * MIB),
        sized(2, 2 * MIB + 1),
        nested(3, 126),
        nested(4, 127),
        nested(5, 50_000),
        "{".into(),
        "7".into(),
        padded_ping(6, "0"),
    ];
    for frame in frames {
        peer.socket.send(Message::text(frame)).unwrap();
    }

    for id in [1, 3, 6] {
        assert_eq!(
            peer.next()["payload"],
            json!({ "jsonrpc": "2.0", "id": id, "result": {} })
        );
    }
}

#[test]
fn a_request_with_too_many_values_gets_an_error_in_place_of_all_the_memory() {
    let cloud = Cloud::listen();
    let _speaker = capped(&cloud.xiaozhi());
    let (mut peer, _) = cloud.accept_xiaozhi();

    let wide = format!("[{}0]", "[0],".repeat(500_000));
    let deep = "[".repeat(500_000) + &"]".repeat(500_000);
    for padding in [wide, deep] {
        peer.socket
            .send(Message::text(padded_ping(1, &padding)))
            .unwrap();
        let reply = peer.next()["payload"].take();
        assert_eq!(reply["id"], 1);
        assert!(
            reply["error"]
                .to_string()
                .contains("more than 100000 values"),
            "{reply}"
        );
    }
}

#[test]
fn after_a_frame_that_ends_all_reading_the_calls_in_flight_are_still_answered() {
    let cloud = Cloud::listen();
    let speaker = capped(&format!("{}{GATED_TOOL}", cloud.xiaozhi()));

    let announces_a_gigabyte = [&[0x81, 127][..], &(1_u64 << 30).to_be_bytes()].concat();
    let mut is_not_utf8 = Vec::new();
    let frame = Frame::message(vec![0xFF], OpCode::Data(Data::Text), true);
    frame.format(&mut is_not_utf8).unwrap();

    for bytes in [announces_a_gigabyte, is_not_utf8] {
        let (mut peer, _) = cloud.accept_xiaozhi();
        speaker.write("gate", "0");
        peer.start_call(9, "gated", json!({}));
        peer.socket.get_mut().write_all(&bytes).unwrap();
        speaker.wait_for("/executor/running", 1);

        speaker.write("gate", "1");
        assert_eq!(peer.answer(), (9, json!({ "ok": true })));
    }
}

#[test]
fn what_a_device_returns() {
    let speaker = capped(
        r#"
        [device.file]
        kind = "sysfs"
        path = "value"
        [device.cat]
        kind = "command"
        program = "cat"
        [[tool]]
        name = "file"
        description = "d"
        timeout = "1min"
        steps = [{ device = "file", as = "v" }]
        result.length = "{{ v | length }}"
        [[tool]]
        name = "cat"
        description = "d"
        timeout = "1min"
        steps = [{ device = "cat", args = ["@DIR@/value"], as = "v" }]
        result.length = "{{ v | length }}"
        "#,
    );

    for name in ["file", "cat"] {
        speaker.write("value", "x".repeat(MIB));
        assert_eq!(speaker.call(&[name])["length"], MIB);

        speaker.write("value", "x".repeat(MIB + 1));
        let expected = format!("{name} returned more than the limit of 1 MiB.");
        assert_eq!(speaker.call(&[name])["error"], expected);
    }
}

#[test]
fn queued_reply_audio() {
    let cloud = Cloud::listen();
    let speaker = capped(&cloud.xiaozhi());
    let (mut peer, _) = cloud.accept_xiaozhi();
    let packet = opus_packets(&tone(0.6)).remove(5);
    let before = speaker.resident_kib();
    let dropped = || speaker.status()["audio"]["playback"]["dropped_packets"].take();

    peer.send(&json!({ "type": "tts", "state": "start" }));
    let mut send = |count| {
        for _ in 0..count {
            peer.send_binary(&packet);
        }
        peer.request(1, "ping", json!({}));
        peer.next();
    };

    send(10_000);
    assert_eq!(dropped(), 0);
    assert!(
        speaker.resident_kib() < before + 10_000,
        "ten minutes are held compressed"
    );

    send(3000);
    eventually(|| (dropped() != 0).then_some(()).ok_or_else(|| speaker.log()));
    speaker.ok(&["stop"]);
    speaker.wait_for("/state", "idle");
}

#[test]
fn a_message_from_an_mcp_client() {
    let speaker = capped("[mcp]\nlisten = '127.0.0.1:0'\n[caller.agent]\ntoken = 'agent-token'");
    let ping = |bytes: usize| {
        let mut ping =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "ping", "params": { "padding": "" } });
        ping["params"]["padding"] = "x".repeat(bytes - ping.to_string().len()).into();
        ping
    };
    let (_bridge, mut client) = McpClient::on_stdio(&speaker);
    client.initialize();
    for (bytes, member) in [(2 * MIB, "result"), (2 * MIB + 1, "error"), (100, "result")] {
        client.send(&ping(bytes));
        assert!(client.next()[member].is_object(), "{bytes}");
    }

    let headers =
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n";
    let mut hello = ping(100);
    hello["method"] = "initialize".into();
    hello["params"] = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": { "name": "t", "version": "1" },
    });
    let hello = format!("{hello}{}", " ".repeat(2 * MIB - hello.to_string().len()));
    let answer = request_over_http(&speaker, "agent-token", "POST /mcp", headers, &hello);
    assert!(answer.unwrap().contains("serverInfo"));

    // A longer one is refused on its word, before the body comes.
    let status = speaker.status();
    let address = status["mcp"]["listening"].as_str().unwrap();
    let head = format!(
        "POST /mcp HTTP/1.1\r\n{headers}Host: {address}\r\n\
         Authorization: Bearer agent-token\r\nContent-Length: {}\r\n\r\n",
        2 * MIB + 1
    );
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(head.as_bytes()).unwrap();

    let status_line = BufReader::new(stream).lines().next().unwrap().unwrap();
    assert!(status_line.starts_with("HTTP/1.1 413 "), "{status_line}");
}
