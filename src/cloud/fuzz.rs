//! Plays a fuzzer's script to a [`Session`], and checks everything that comes out.
//!
//! Each line is one step. Its first byte says which: `B` a binary frame, `T` the next deadline, `O` an order,
//! `C` a call of the cloud's tool, `P` a pong, `S` a new connection with other settings. Any other line is a text frame.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::dialect::{Dialect, Frame, Outbox, Output};
use super::endpoint::Endpoint;
use super::envelope::Envelope;
use super::joyinside::JoyInside;
use super::session::Session;
use super::xiaozhi::{Framing, Xiaozhi};
use crate::audio::Codec;
use crate::conversation::{BackendCommand, BackendEvent, Mode};
use crate::tools::{CLOUD, Catalogue, Dispatcher, MAX_FRAME_BYTES};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Xiaozhi,
    JoyInside,
    Envelope,
    Endpoint,
}

/// Returns how many calls succeeded.
pub async fn converse(kind: Kind, dispatcher: &Arc<Dispatcher>, script: &[u8]) -> usize {
    let catalogue = Arc::new(Catalogue::of(&dispatcher.registry(), CLOUD));
    let (mut now, mut succeeded, mut cloud_answers) = (Instant::now(), 0, Vec::new());
    let (mut session, _) = open(kind, 0, &catalogue, now);
    for line in script.split(|&byte| byte == b'\n') {
        let mut outputs = VecDeque::from(match line {
            [b'B', bytes @ ..] => session.receive_binary(bytes, now),
            [b'T'] => {
                now = now.max(session.deadline());
                let outputs = session.tick(now);
                let closes = outputs
                    .iter()
                    .any(|output| matches!(output, Output::Close(_)));
                assert!(closes || session.deadline() > now, "the link would spin");
                outputs
            }
            [b'O', which] => session.obey(order(*which), now),
            [b'C', arguments @ ..] => {
                let (responder, answer) = oneshot::channel();
                cloud_answers.push(answer);
                session.call_cloud(
                    "weather",
                    &serde_json::from_slice(arguments).unwrap_or_default(),
                    responder,
                    now,
                )
            }
            [b'P'] => {
                session.receive_pong(now);
                continue;
            }
            [b'S', variant] => {
                let greeting;
                (session, greeting) = open(kind, *variant, &catalogue, now);
                greeting
            }
            text => session.receive_text(&String::from_utf8_lossy(text), now),
        });
        while let Some(output) = outputs.pop_front() {
            match output {
                Output::Send(Frame::Text(frame)) => {
                    assert!(
                        frame.len() < MAX_FRAME_BYTES,
                        "a frame of {} bytes",
                        frame.len()
                    );
                    // Arguments are echoed a few levels down, so this reader must have no limit on nesting.
                    assert!(
                        serde_json::from_str::<serde::de::IgnoredAny>(&frame).is_ok(),
                        "not JSON: {frame}"
                    );
                }
                Output::Call(asked, call) => {
                    let answer = dispatcher.call(call).await;
                    succeeded += usize::from(matches!(answer, Ok(Ok(_))));
                    outputs.extend(session.answer(asked, answer, now));
                }
                Output::BackendEvent(BackendEvent::Audio(packet)) => {
                    crate::audio::fuzz::play(packet)
                }
                Output::Close(_) => return succeeded,
                _ => {}
            }
        }
    }
    succeeded
}

fn open(kind: Kind, variant: u8, catalogue: &Arc<Catalogue>, now: Instant) -> (Session, Outbox) {
    let (variant, catalogue) = (usize::from(variant), catalogue.clone());
    let mode = [Mode::Auto, Mode::Manual, Mode::Realtime][variant / 3 % 3];
    let framing = Framing::of_version(variant as i64 % 3 + 1).unwrap_or(Framing::Bare);
    let codec = [Codec::Opus, Codec::Pcm][variant % 2];
    let dialect: Box<dyn Dialect> = match kind {
        Kind::Xiaozhi => Box::new(Xiaozhi::new(framing, mode, catalogue)),
        Kind::JoyInside => Box::new(JoyInside::new(codec, variant & 2 != 0, "uid", catalogue)),
        Kind::Envelope => Box::new(Envelope::new(mode, catalogue)),
        Kind::Endpoint => Box::new(Endpoint::new(catalogue)),
    };
    Session::open(dialect, Duration::from_secs(15), now)
}

fn order(which: u8) -> BackendCommand {
    match which % 6 {
        0 => BackendCommand::StartListening,
        1 => BackendCommand::Audio(vec![0; 40]),
        2 => BackendCommand::StopListening,
        3 => BackendCommand::Ask("What time is it?".into()),
        4 => BackendCommand::Speak("Noon.".into()),
        _ => BackendCommand::Abort {
            by_wake_word: which & 8 != 0,
        },
    }
}
