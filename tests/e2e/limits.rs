//! Each stated limit, just under and just over, with the daemon's memory capped at half a Pi Zero 2 W's.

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

#[test]
fn a_frame_past_a_limit_or_malformed_costs_no_other_call_its_answer() {
    let cloud = Cloud::listen();
    let gated = "[device.gate]\nkind = \"sysfs\"\npath = \"gate\"\n[[tool]]\nname = \"gated\"\ndescription = \"d\"\ntimeout = \"1min\"\n\
                 steps = [{ device = \"gate\", as = \"open\", until = \"{{ open == 1 }}\" }]\n";
    let speaker = capped(&format!("{}{gated}", cloud.xiaozhi()));
    let (mut peer, _) = cloud.accept_xiaozhi();
    let ping = |id: u8, padding: &str| {
        format!(r#"{{"type":"mcp","payload":{{"id":{id},"method":"ping"}},"padding":{padding}}}"#)
    };
    let sized = |id, bytes: usize| {
        ping(
            id,
            &format!("[{}0]", "0,".repeat((bytes - ping(id, "[0]").len()) / 2)),
        ) + &" ".repeat((bytes - ping(id, "[0]").len()) % 2)
    };
    let nested = |id, depth: usize| ping(id, &("[".repeat(depth - 1) + &"]".repeat(depth - 1)));
    let frames = [
        sized(1, 2 * MIB),
        sized(2, 2 * MIB + 1),
        nested(3, 127),
        nested(4, 128),
        nested(5, 500_000),
        "{".into(),
        "7".into(),
        ping(6, "0"),
    ];
    frames
        .into_iter()
        .for_each(|frame| peer.socket.send(Message::text(frame)).unwrap());
    assert_eq!(
        [(); 3].map(|()| peer.next()["payload"]["id"].take()),
        [1, 3, 6]
    );

    // After these the socket cannot be read on, but what is owed is still sent.
    let announces_a_gigabyte = [&[0x81, 127][..], &(1_u64 << 30).to_be_bytes()].concat();
    let mut is_not_utf8 = Vec::new();
    Frame::message(vec![0xFF], OpCode::Data(Data::Text), true)
        .format(&mut is_not_utf8)
        .unwrap();
    for bytes in [announces_a_gigabyte, is_not_utf8] {
        speaker.write("gate", "0");
        peer.start_call(9, "gated", json!({}));
        std::io::Write::write_all(peer.socket.get_mut(), &bytes).unwrap();
        speaker.wait_for("/executor/running", 1);
        speaker.write("gate", "1");
        assert_eq!(peer.answer(), (9, json!({ "ok": true })));
        peer = cloud.accept_xiaozhi().0;
    }
}

#[test]
fn what_a_device_returns() {
    let tool = |name: &str, step: &str| {
        format!(
            "[[tool]]\nname = \"{name}\"\ndescription = \"d\"\ntimeout = \"1min\"\nsteps = [{{ {step}, as = \"v\" }}]\nresult.length = \"{{{{ v | length }}}}\"\n"
        )
    };
    let devices = "[device.file]\nkind = \"sysfs\"\npath = \"value\"\n[device.cat]\nkind = \"command\"\nprogram = \"cat\"\n";
    let speaker = capped(
        &[
            devices.into(),
            tool("file", "device = \"file\""),
            tool("cat", "device = \"cat\", args = [\"@DIR@/value\"]"),
        ]
        .concat(),
    );
    for name in ["file", "cat"] {
        speaker.write("value", "x".repeat(MIB));
        assert_eq!(speaker.call(&[name])["length"], MIB);
        speaker.write("value", "x".repeat(MIB + 1));
        assert_eq!(
            speaker.call(&[name])["error"],
            format!("{name} returned more than the limit of 1 MiB.")
        );
    }
}

#[test]
fn queued_reply_audio() {
    let cloud = Cloud::listen();
    let speaker = capped(&cloud.xiaozhi());
    let (mut peer, _) = cloud.accept_xiaozhi();
    let (packet, before) = (opus_packets(&tone(0.6)).remove(5), speaker.resident_kib());
    peer.send(&json!({ "type": "tts", "state": "start" }));
    let mut dropped_after = |packets| {
        (0..packets).for_each(|_| peer.send_binary(&packet));
        peer.request(1, "ping", json!({}));
        peer.next();
        speaker.status()["audio"]["playback"]["dropped_packets"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(dropped_after(10_000), 0);
    assert!(
        speaker.resident_kib() < before + 10_000,
        "ten minutes are held compressed"
    );
    assert!(dropped_after(3000) > 0);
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
    hello["params"] = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let hello = format!("{hello}{}", " ".repeat(2 * MIB - hello.to_string().len()));
    let post = |headers: &str, body: &str| {
        request_over_http(&speaker, "agent-token", "POST /mcp", headers, body)
    };
    assert!(post(headers, &hello).unwrap().contains("serverInfo"));
    // It is refused on its word, before the body comes.
    assert_eq!(
        post(&format!("{headers}Content-Length: {}\r\n", 2 * MIB + 1), ""),
        Err(413)
    );
}
