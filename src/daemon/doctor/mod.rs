//! The self-test behind `speakerd doctor`.
//!
//! A running daemon examines itself, as only it has the hardware, the service's rights and the cloud's session.
//! Without one, the same checks run on parts that are put together for the purpose, with no rules and no conversation.

mod access;
mod network;
mod sound;

use std::io;
use std::sync::{Arc, Mutex};

use clap::ValueEnum;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::identity::Identity;
use super::{Configuration, Daemon, Settings, close_all};
use crate::audio::{
    Capture, CaptureProcessor, Codec, EVENT_QUEUE, EchoMode, Event, Playback, Side, loopback,
};
use crate::backend::{self, Link};
use crate::config::Locations;
use crate::devices::{Code, Failure};
use crate::system::Lock;
use crate::tools::{Device, Dispatcher, Feed};
use crate::voice::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    Fail,
    Skip,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub result: Verdict,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// What was measured, for a factory's own limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dbfs: Option<f64>,
}

impl Finding {
    pub fn pass(check: &str, detail: impl Into<String>) -> Self {
        Self {
            check: check.to_owned(),
            result: Verdict::Pass,
            detail: detail.into(),
            fix: None,
            dbfs: None,
        }
    }

    pub fn skip(check: &str, detail: impl Into<String>) -> Self {
        Self {
            result: Verdict::Skip,
            ..Self::pass(check, detail)
        }
    }

    pub fn fail(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            result: Verdict::Fail,
            fix: Some(fix.into()),
            ..Self::pass(check, detail)
        }
    }

    pub fn warn(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            result: Verdict::Warn,
            ..Self::fail(check, detail, fix)
        }
    }
}

/// What can be left out.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Devices,
    /// The tone, the microphone and the pick-up
    Audio,
    /// Only whether the microphone hears the tone
    Pickup,
    /// The clock, DNS, TLS and the log-in
    Network,
}

struct Patient<'a> {
    settings: &'a Settings,
    locations: &'a Locations,
    dispatcher: &'a Dispatcher,
    /// Whether this process is the daemon, with its user and its environment.
    is_daemon: bool,
    audio: Option<(&'a Capture, &'a Playback)>,
    voice: &'a Mutex<Snapshot>,
    links: [Option<&'a Link>; 2],
}

impl Patient<'_> {
    async fn examine(&self, skip: &[Part]) -> Vec<Finding> {
        let unless = |part, name| {
            skip.contains(&part)
                .then(|| vec![Finding::skip(name, "as asked")])
        };
        // Opening the mixer restores the volume, which the tone then plays at.
        let local = async {
            let mut findings = access::check(self.locations, self.is_daemon).await;
            findings.extend(match unless(Part::Devices, "devices") {
                Some(skipped) => skipped,
                None => self.devices().await,
            });
            findings.extend(match self.audio.filter(|_| !skip.contains(&Part::Audio)) {
                Some((capture, playback)) => {
                    sound::check(self, capture, playback, !skip.contains(&Part::Pickup)).await
                }
                None => unless(Part::Audio, "audio").unwrap_or_default(),
            });
            findings
        };
        let remote = async {
            match unless(Part::Network, "network") {
                Some(skipped) => skipped,
                None => {
                    network::check(
                        [
                            self.settings.cloud.as_ref(),
                            self.settings.endpoint.as_ref(),
                        ],
                        self.links,
                    )
                    .await
                }
            }
        };
        let (local, remote) = tokio::join!(local, remote);
        local.into_iter().chain(remote).collect()
    }

    async fn devices(&self) -> Vec<Finding> {
        let registry = self.dispatcher.registry();
        let probe = async |device: &Arc<Device>| {
            let check = format!("device.{}", device.name);
            match self.dispatcher.probe(device).await {
                Err(failure) => Finding::fail(&check, &failure.error, device_fix(device, &failure)),
                Ok(()) if device.simulated => Finding::skip(&check, "it is simulated"),
                Ok(()) if device.kind.name == "spi" => {
                    Finding::pass(&check, "its bus opens; SPI cannot tell if a chip is on it")
                }
                Ok(()) => {
                    Finding::pass(&check, format!("this {} device is there", device.kind.name))
                }
            }
        };
        join_all(
            registry
                .devices
                .iter()
                .filter(|device| !device.is_speaker())
                .map(probe),
        )
        .await
    }
}

fn device_fix(device: &Device, failure: &Failure) -> &'static str {
    match (device.kind.name, failure.code) {
        _ if failure.error.contains("ermission denied")
            || failure.error.contains("not permitted") =>
        {
            "The package's udev rules give the service access: install it and reboot. By hand, use sudo."
        }
        (_, Code::Busy) => {
            "Stop what holds it, or remove its overlay. `speakerd devices` names the holder of a GPIO line."
        }
        ("i2c", _) if failure.error.contains("kernel driver") => {
            "Use the plugin hwmon or iio for it, or remove its overlay."
        }
        ("i2c", _) => {
            "Enable the bus (dtparam=i2c_arm=on on a Raspberry Pi), check the wiring, and compare `address` with `speakerd devices --probe-i2c BUS`."
        }
        ("spi", _) => {
            "Enable the bus (dtparam=spi=on on a Raspberry Pi), and compare `bus` and `select` with `speakerd devices`."
        }
        ("pwm", _) => {
            "Enable the chip (dtoverlay=pwm-2chan on a Raspberry Pi), and compare `chip` and `channel` with `speakerd devices`."
        }
        ("dbus", _) => {
            "Start that service, and check `bus`: the packaged daemon reaches only the system bus."
        }
        ("command", _) => {
            "Install the program, or correct `program`. The service cannot see /home."
        }
        ("http", _) => {
            "Check `url`, and that the platform is running and can be reached from here."
        }
        ("variable" | "clock", _) => "Make the state folder writable, and free some space on it.",
        _ => "Plug it in or load its driver, and compare its settings with `speakerd devices`.",
    }
}

impl Daemon {
    pub(super) async fn examine(&self, skip: &[Part]) -> Vec<Finding> {
        // Two at once would hear each other's tone.
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = TURN.lock().await;
        let patient = Patient {
            settings: &self.settings,
            locations: &self.locations,
            dispatcher: &self.dispatcher,
            is_daemon: true,
            audio: Some((&self.cards.0, &self.cards.1)),
            voice: &self.voice,
            links: [self.cloud.as_ref(), self.endpoint.as_ref()],
        };
        patient.examine(skip).await
    }
}

pub async fn examine_alone(
    configuration: Configuration,
    locations: &Locations,
    skip: &[Part],
) -> io::Result<Vec<Finding>> {
    let Configuration {
        settings,
        registry,
        device_context,
        requests,
        ..
    } = configuration;
    drop(requests);
    let dispatcher = Dispatcher::new(registry, device_context.speaker.clone(), Feed::default());

    let muted = super::mute::load(&device_context.store);
    let voice = Arc::new(Mutex::new(Snapshot {
        muted,
        ..Snapshot::default()
    }));
    let cards = (!skip.contains(&Part::Audio)).then(|| {
        let (events, happened) = mpsc::channel(EVENT_QUEUE);
        tokio::spawn(follow_health(happened, voice.clone()));
        let (tap, reference) = loopback();
        let capture = Capture::start(
            settings.audio.clone(),
            Codec::Pcm,
            CaptureProcessor::new(EchoMode::Nothing, reference),
            events.clone(),
        )?;
        io::Result::Ok((
            capture,
            Playback::spawn(&settings.audio, device_context.gain.clone(), tap, events)?,
        ))
    });
    let cards = cards.transpose()?;

    let dial = |peer: &Option<backend::Settings>| {
        let peer = peer.as_ref().filter(|_| !skip.contains(&Part::Network))?;
        let identity =
            Identity::establish(&settings.speaker, &device_context.store, &locations.state);
        let (link, running) = Link::new(
            peer,
            settings.profile(&identity),
            device_context.store.clone(),
            dispatcher.clone(),
            mpsc::channel(1).0,
        );
        tokio::spawn(running);
        Some(link)
    };
    let links = [dial(&settings.cloud), dial(&settings.endpoint)];

    let patient = Patient {
        settings: &settings,
        locations,
        dispatcher: &dispatcher,
        is_daemon: false,
        audio: cards
            .as_ref()
            .map(|(capture, playback)| (capture, playback)),
        voice: &voice,
        links: links.each_ref().map(Option::as_ref),
    };
    let findings = patient.examine(skip).await;
    close_all(&dispatcher.registry().devices).await;
    Ok(findings)
}

async fn follow_health(mut events: mpsc::Receiver<Event>, voice: Arc<Mutex<Snapshot>>) {
    while let Some(event) = events.recv().await {
        match event {
            Event::Health {
                side: Side::Capture,
                error,
            } => voice.locked().capture_error = error,
            Event::Health {
                side: Side::Playback,
                error,
            } => voice.locked().playback_error = error,
            _ => {}
        }
    }
}
