//! Speech of the device's own: in the cloud's voice where that is free, else synthesised here, else a tone.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::audio::{Channel, Packet, Synthesiser};
use crate::devices::speaker::Announcement;
use crate::devices::{Code, Failure};
use crate::system::Blocking;

const QUEUED_TEXTS: usize = 16;

/// What the announcer needs of the conversation and the loudspeaker.
pub enum AnnouncerRequest {
    /// Answered with whether the cloud took care of it, once it has.
    CloudVoice(String, oneshot::Sender<bool>),
    Play(Channel, Packet),
}

/// Dropping it drops whatever has not been said.
pub struct Announcer {
    urgent: mpsc::Sender<String>,
    ordinary: mpsc::Sender<String>,
    pub needs: mpsc::Receiver<AnnouncerRequest>,
    _speakers: JoinSet<()>,
}

impl Announcer {
    pub fn start(synthesiser: &Arc<Synthesiser>, loader: &Blocking<()>) -> Self {
        let (need, needs) = mpsc::channel(2);
        let mut speakers = JoinSet::new();
        let [urgent, ordinary] = [Channel::Urgent, Channel::Local].map(|channel| {
            let (queue, texts) = mpsc::channel(QUEUED_TEXTS);
            speakers.spawn(speak_in_turn(
                texts,
                channel,
                synthesiser.clone(),
                loader.clone(),
                need.clone(),
            ));
            queue
        });
        Self {
            urgent,
            ordinary,
            needs,
            _speakers: speakers,
        }
    }

    pub fn say(&self, channel: Channel, text: String) -> Result<(), Failure> {
        let queue = if channel == Channel::Urgent {
            &self.urgent
        } else {
            &self.ordinary
        };
        queue.try_send(text).map_err(|_| {
            Code::Busy.because("Too much is waiting to be said. Try again in a moment.")
        })
    }
}

async fn speak_in_turn(
    mut texts: mpsc::Receiver<String>,
    channel: Channel,
    synthesiser: Arc<Synthesiser>,
    loader: Blocking<()>,
    need: mpsc::Sender<AnnouncerRequest>,
) {
    while let Some(text) = texts.recv().await {
        let (said, was_said) = oneshot::channel();
        let _ = need
            .send(AnnouncerRequest::CloudVoice(text.clone(), said))
            .await;
        if was_said.await == Ok(true) {
            continue;
        }
        let speech = synthesiser
            .speak(&text, &loader)
            .await
            .unwrap_or_else(|cause| {
                log::warn!("{cause}; a tone plays in its place");
                Synthesiser::tone()
            });
        let _ = need.send(AnnouncerRequest::Play(channel, speech)).await;
    }
}

/// The daemon's own sentences.
#[derive(Clone, Copy)]
pub struct Phrases {
    chinese: bool,
}

impl Phrases {
    pub fn of(language: &str) -> Self {
        Self {
            chinese: language.starts_with("zh"),
        }
    }

    fn pick(self, english: &str, chinese: &str) -> String {
        if self.chinese { chinese } else { english }.to_owned()
    }

    pub fn announcement(self, announcement: Announcement) -> String {
        match announcement {
            Announcement::Text(text) => text,
            Announcement::Done => self.pick("Done.", "已完成。"),
            Announcement::Failed => self.pick("Sorry, that failed.", "抱歉，操作失败了。"),
            Announcement::Unconfirmed => self.pick(
                "That was requested, but not confirmed.",
                "已发出请求，但没有收到确认。",
            ),
        }
    }

    pub fn no_connection(self) -> String {
        self.pick("No connection.", "没有网络连接。")
    }

    /// Digit by digit, so that a leading zero is heard.
    pub fn activation(self, code: &str) -> String {
        let digits: Vec<String> = code
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(20)
            .map(String::from)
            .collect();
        format!(
            "{} {}",
            self.pick("The activation code is", "激活码是"),
            digits.join(", ")
        )
    }
}
