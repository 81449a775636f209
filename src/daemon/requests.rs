//! Answers what steps on the device `speaker`, and the command line, ask of the daemon. Nothing here waits.

use std::path::PathBuf;

use futures_util::FutureExt;
use serde_json::json;
use tokio::sync::mpsc;

use super::voice::{Voice, done};
use crate::audio::{Channel, Packet, Sound, read_clip};
use crate::cloud::Link;
use crate::conversation::Input;
use crate::devices::speaker::{Request, Responder};
use crate::devices::{Code, Failure};
use crate::system::Lock;
use crate::tools::Answer;

impl Voice {
    pub(super) fn on_request(
        &mut self,
        request: Request,
        responder: Responder,
        clips: &mpsc::Sender<Packet>,
    ) {
        let answer = match request {
            Request::Status => Ok(self.daemon.status()),
            Request::Talk => self.talk(Input::Talk),
            Request::Send => {
                self.feed(Input::Send);
                Ok(done())
            }
            Request::Stop => {
                self.forget_announcements();
                self.hush();
                self.feed(Input::Stop);
                Ok(done())
            }
            Request::Say(text) => self.say(Channel::Local, text),
            Request::Announce(announcement) => {
                return self.announce(self.phrases.announcement(announcement));
            }
            Request::Confirming(question) => {
                self.sound(Sound::Confirm);
                return self
                    .events
                    .emit("confirming", json!({ "question": question }));
            }
            Request::Ring => return self.ringer.start(responder),
            Request::Confirm => {
                let dispatcher = self.daemon.dispatcher.clone();
                let mut confirmed = Box::pin(async move { dispatcher.confirm().await });
                // The rule that confirms may hold a device that the call needs, so it must not wait for the end.
                (&mut confirmed).now_or_never().unwrap_or_else(|| {
                    tokio::spawn(confirmed);
                    Ok(done())
                })
            }
            Request::Play(path) => return later(responder, self.load_clip(path, clips.clone())),
            Request::MuteMicrophone(muted) => return later(responder, self.mute(muted)),
            Request::Ask(question) => match self.usable_link() {
                Ok(_) => {
                    if let Some(earlier) = self.asking.replace(responder) {
                        let _ = earlier.send(Err(Code::Busy
                            .because("The question was not sent: a later one took its place.")));
                    }
                    return self.feed(Input::Ask(question));
                }
                Err(failure) => Err(failure),
            },
            Request::CallCloud { tool, arguments } => match self.usable_link() {
                Ok(link) => return link.call(tool, arguments, responder),
                Err(failure) => Err(failure),
            },
        };
        let _ = responder.send(answer);
    }

    pub(super) fn talk(&mut self, input: Input) -> Answer {
        self.hush();
        self.usable_link()?;
        if let Some(cause) = self.daemon.voice.locked().capture_error.as_ref() {
            self.sound(Sound::Error);
            return Err(Code::Offline.because(format!("There is no microphone: {cause}.")));
        }
        self.feed(input);
        if self.conversation.is_muted() {
            Err(Code::Denied.because("The microphone is muted."))
        } else {
            Ok(done())
        }
    }

    /// Tells whoever is at the speaker why it is not usable.
    fn usable_link(&self) -> Result<&Link, Failure> {
        let Some(link) = &self.daemon.cloud else {
            self.sound(Sound::Offline);
            return Err(
                Code::Offline.because("No cloud is configured: set `protocol` under [cloud].")
            );
        };
        let activation = link.status.borrow().activation.clone();
        match activation.filter(|activation| !activation.code.is_empty()) {
            Some(activation) => {
                self.announce(self.phrases.activation(&activation.code));
                Err(Code::Offline.because(format!(
                    "The speaker is not activated yet. Its code is {}.",
                    activation.code
                )))
            }
            None => Ok(link),
        }
    }

    fn load_clip(
        &self,
        path: PathBuf,
        clips: mpsc::Sender<Packet>,
    ) -> impl Future<Output = Answer> + use<> {
        let loader = self.loader.clone();
        async move {
            let clip = loader
                .run(move |()| read_clip(&path))
                .await
                .map_err(|error| Failure::blocked("The disk", error))?;
            let _ = clips
                .send(clip.map_err(|cause| Code::Failed.because(format!("{cause}.")))?)
                .await;
            Ok(done())
        }
    }

    /// It takes effect at once. The future stores it.
    fn mute(&mut self, muted: bool) -> impl Future<Output = Answer> + use<> {
        if muted != self.conversation.is_muted() {
            self.daemon.voice.locked().muted = muted;
            self.capture.mute(muted);
            self.feed(Input::Mute(muted));
            self.events
                .emit(if muted { "muted" } else { "unmuted" }, json!({}));
        }
        let (disk, store) = (self.disk.clone(), self.daemon.device_context.store.clone());
        async move {
            // The store reports a failure in `status`; the microphone is as asked either way.
            let _ = disk.run(move |()| super::mute::save(&store, muted)).await;
            Ok(done())
        }
    }
}

fn later(responder: Responder, work: impl Future<Output = Answer> + Send + 'static) {
    tokio::spawn(async move { responder.send(work.await) });
}
