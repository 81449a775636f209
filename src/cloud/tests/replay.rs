//! Replays the real Python server. Where the recorded client acted, a person does the same to our conversation.

use std::collections::BTreeSet;

use super::*;
use crate::audio::Microphone;
use crate::config::json::text;
use crate::conversation::{Action, Conversation, Input, Listen, Settings, State};

struct Replay {
    wire: Wire,
    conversation: Conversation,
    /// A loudspeaker: when it will have played all that it has, and the mark that it owes.
    playing_until: Instant,
    mark: Option<u64>,
    stream: Option<u64>,
    trace: Vec<String>,
}

/// The recorded client's tools. It had an `rpc_error` too, which for us is an unknown tool.
fn recorded_tools() -> String {
    let fails = "steps = [{ require = \"{{ false }}\", error = \"The amplifier is off.\" }]";
    let tools = [
        ("two_parts", "result = {}"),
        ("is_error", fails),
        ("error_member", fails),
        ("action_response", "result.action = \"RESPONSE\""),
        ("action_other", "result.action = \"pause\""),
        ("empty", "result = {}"),
        ("no_answer", "steps = [{ wait = \"{{ 60 }}s\" }]"),
    ];
    let declared = tools.map(|(name, body)| {
        format!("[[tool]]\nname = \"self.test.{name}\"\ndescription = \"d\"\n{body}\n")
    });
    format!("{CORE}{}", declared.concat())
}

impl Replay {
    /// What the device did, in order. Runs of played packets are counted.
    async fn of(scenario: &str) -> String {
        let listen = if scenario == "manual-mode" {
            Listen::Hold
        } else {
            Listen::Button
        };
        let settings = Settings {
            listen,
            ..Settings::default()
        };
        let framing = if scenario == "binary-v3" {
            Framing::Sized
        } else {
            Framing::Bare
        };
        let wire = Wire::open(&recorded_tools(), |tools| {
            Box::new(Xiaozhi::new(framing, settings.mode(), tools))
        })
        .await;
        let start = Instant::now();
        let conversation = Conversation::new(settings, false);
        let mut replay = Self {
            wire,
            conversation,
            playing_until: start,
            mark: None,
            stream: None,
            trace: Vec::new(),
        };
        for line in capture(scenario) {
            replay
                .run_until(start + Duration::from_secs_f64(line["t_ms"].as_f64().unwrap() / 1000.0))
                .await;
            replay.play(&line).await;
        }
        replay
            .run_until(Instant::now() + Duration::from_secs(2))
            .await;
        assert_eq!(replay.conversation.state(), State::Idle, "{scenario}");
        let runs = replay.trace.chunk_by(|a, b| a == "play" && b == "play");
        runs.map(|run| {
            if run[0] == "play" {
                format!("play*{}", run.len())
            } else {
                run[0].clone()
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
    }

    async fn play(&mut self, line: &Value) {
        let message: Value = serde_json::from_str(text(&line["text"])).unwrap_or_default();
        match (
            text(&line["dir"]),
            text(&message["type"]),
            text(&message["state"]),
        ) {
            _ if line["close_code"].is_u64() => {
                let fault = self.wire.session.closed(1000, "");
                self.trace.push(format!("{:?}", fault.kind));
                self.wire.fault = Some(fault);
                self.feed(Input::Cloud(BackendEvent::Offline)).await;
                if !self.wire.session.is_online() {
                    self.feed(Input::Cloud(BackendEvent::Unreachable)).await;
                }
            }
            ("s2c", ..) if line["text"].is_string() => {
                self.wire.give_text(text(&line["text"])).await
            }
            ("s2c", ..) if let Some(length) = line["binary_len"].as_u64() => {
                // Only the first byte was recorded. Packets of several frames count them in the second.
                let mut packet = vec![3; length as usize];
                packet[0] = line["first_byte"].as_u64().unwrap() as u8;
                self.wire.give_binary(&packet).await;
            }
            ("s2c", ..) => self.wire.session.note_life(Instant::now()),
            (_, "listen", "detect") if message["text"] == "你好小智" => {
                self.feed(Input::Wake).await
            }
            (_, "listen", "detect") => self.feed(Input::Ask(text(&message["text"]).into())).await,
            (_, "listen", "start") if self.conversation.state() == State::Idle => {
                self.feed(Input::Talk).await
            }
            (_, "listen", "stop") => self.feed(Input::Send).await,
            (_, "abort", _) => self.feed(Input::Stop).await,
            _ => {}
        }
        self.settle().await;
    }

    async fn run_until(&mut self, end: Instant) {
        while Instant::now() < end {
            self.wire
                .wait(((end - Instant::now()).as_millis() as u64).clamp(1, 20))
                .await;
            self.feed(Input::Tick).await;
            self.settle().await;
        }
    }

    async fn settle(&mut self) {
        loop {
            if let Some(mark) = self.mark.take_if(|_| Instant::now() >= self.playing_until) {
                self.feed(Input::Drained(mark)).await;
            }
            for frame in self.wire.texts() {
                let (kind, reply) = (text(&frame["type"]), &frame["payload"]);
                self.trace
                    .push(match (kind, text(&reply["result"]["content"][0]["text"])) {
                        ("listen", _) => format!(
                            "listen:{}",
                            frame.get("mode").map_or(text(&frame["state"]), text)
                        ),
                        ("mcp", "") if reply["error"].is_object() => {
                            format!("#{}:error", reply["id"])
                        }
                        ("mcp", "") => format!("#{}", reply["id"]),
                        ("mcp", answer) => {
                            let answer: Value = serde_json::from_str(answer).unwrap();
                            assert!(
                                reply["result"]["isError"] == false
                                    && answer.get("action").is_none()
                            );
                            format!(
                                "#{}:{}",
                                reply["id"],
                                answer["code"].as_str().unwrap_or("ok")
                            )
                        }
                        _ => kind.to_owned(),
                    });
            }
            if self.wire.news.is_empty() {
                return;
            }
            for news in self.wire.take_news() {
                self.trace
                    .extend(matches!(news, BackendEvent::Online { .. }).then(|| "online".into()));
                self.feed(Input::Cloud(news)).await;
            }
        }
    }

    async fn feed(&mut self, input: Input) {
        let mut inputs = vec![input];
        while let Some(input) = inputs.pop() {
            for action in self.conversation.handle(input, Instant::now()) {
                match action {
                    Action::Tell(order) => self.wire.order(order).await,
                    Action::Play(packet) => {
                        self.playing_until =
                            self.playing_until.max(Instant::now()) + packet.duration();
                        self.trace.push("play".into());
                    }
                    Action::Clear => {
                        (self.playing_until, self.mark) = (Instant::now(), None);
                        self.trace.push("clear".into());
                    }
                    Action::Mark(mark) => self.mark = Some(mark),
                    Action::Enter(state) => self.trace.push(state.name().to_uppercase()),
                    Action::NoConnection => self.trace.push("no-connection".into()),
                    Action::Microphone(microphone) => {
                        inputs.extend(self.stream.map(|stream| Input::CaptureEnded { stream }));
                        self.stream = if let Microphone::Streaming(stream) = microphone {
                            Some(stream)
                        } else {
                            None
                        };
                    }
                    _ => {}
                }
            }
        }
    }
}

/// `…` stands for the handshake, and `#2:ok` for the answer to the request with the id 2.
const HANDSHAKE: &str = "hello #1 #2 online";

const SCENARIOS: &[(&str, &str)] = &[
    // The close after the farewell ends the conversation.
    (
        "spoken-turn",
        "… #2 #2 LISTENING listen:auto THINKING #1:ok SPEAKING play*10 LISTENING listen:auto \
         THINKING listen:detect SPEAKING play*10 IDLE Closed",
    ),
    (
        "manual-mode",
        "… LISTENING listen:manual THINKING listen:stop #1:ok SPEAKING play*10 IDLE Closed",
    ),
    // This server closes before it has asked for the tools, so the turn is held back and the user is told.
    ("wake-word", "hello LISTENING Closed IDLE no-connection"),
    (
        "tool-results",
        "… THINKING listen:detect #1:ok SPEAKING play*10 IDLE THINKING listen:detect #2:ok #3:ok SPEAKING play*10 IDLE \
         THINKING listen:detect #4:failed SPEAKING play*20 IDLE THINKING listen:detect #5:failed SPEAKING play*10 IDLE \
         THINKING listen:detect #6:error SPEAKING play*10 IDLE THINKING listen:detect #7:ok SPEAKING play*10 IDLE \
         THINKING listen:detect #8:ok SPEAKING play*10 IDLE THINKING listen:detect #9:ok SPEAKING play*10 IDLE Closed",
    ),
    // It outwaits the server's 30 s.
    (
        "tool-timeout",
        "… THINKING listen:detect #1:timeout SPEAKING play*20 IDLE Closed",
    ),
    // The question leaves only after the list, so the recorded "I have no such tool" is never provoked.
    (
        "turn-before-tools",
        "hello #1 THINKING #2 online listen:detect Closed IDLE no-connection",
    ),
    (
        "abort",
        "… THINKING listen:detect SPEAKING play*8 clear IDLE abort Closed",
    ),
    (
        "abort-then-new-turn",
        "… THINKING listen:detect SPEAKING play*8 clear IDLE abort THINKING listen:detect SPEAKING play*30 IDLE Closed",
    ),
    (
        "ignored-messages",
        "… THINKING listen:detect SPEAKING play*10 IDLE Closed",
    ),
    // This server ignores the framing, so its audio fails the size check and is not played as noise.
    (
        "binary-v3",
        "… LISTENING listen:auto THINKING listen:detect IDLE Closed",
    ),
    ("hello-no-audio-params", "hello Closed"),
    ("wrong-token", "hello Rejected"),
    ("idle-no-audio", "hello online Closed"),
    // The microphone closes by itself long before the server's farewell, which still plays.
    (
        "idle-silent-audio",
        "hello LISTENING online listen:auto IDLE THINKING SPEAKING play*10 IDLE Closed",
    ),
];

#[tokio::test(start_paused = true)]
async fn every_recorded_scenario_gives_the_right_behaviour() {
    let mut wrong = Vec::new();
    for (scenario, expected) in SCENARIOS {
        let trace = Replay::of(scenario).await.replace(HANDSHAKE, "…");
        wrong.extend((trace != *expected).then(|| format!("{scenario}: {trace}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    // The bootstrap's own tests replay `ota`.
    let replayed: BTreeSet<_> = SCENARIOS
        .iter()
        .map(|(name, _)| name.to_string())
        .chain(["ota".into()])
        .collect();
    assert_eq!(
        replayed,
        capture("")
            .iter()
            .map(|line| text(&line["conn"]).to_owned())
            .collect()
    );
}
