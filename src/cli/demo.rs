//! `speakerd demo`: the real daemon against the stand-in cloud, with twins for devices and files for a sound card.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Failure, Outcome, block_on, print};
use crate::audio::{MIX_RATE, UPLINK_RATE};
use crate::config::{Locations, Problems};
use crate::daemon::{Configuration, Daemon};
use crate::devices::speaker::Request;
use crate::mock::{self, Protocol, ScriptCommand, ScriptRunner};

const REQUEST: &str = "Turn on the lamp, and the volume to forty.";

pub fn run() -> Outcome {
    log::set_max_level(log::LevelFilter::Warn);
    let folder = tempfile::tempdir()?;
    block_on(async {
        print(
            "The real daemon, on simulated hardware, talks to a stand-in for a Xiaozhi cloud on this machine.",
        )?;
        print(
            "The stand-in recognises no speech: it follows a script. `->` goes to the speaker, `<-` comes from it.",
        )?;
        let listen = ([127, 0, 0, 1], 0).into();
        let options = mock::Options {
            protocol: Protocol::Xiaozhi,
            listen,
            require: None,
            activation: None,
            record: None,
        };
        let mock = ScriptRunner::start(options, |news| {
            news.lines()
                .for_each(|line| drop(print(format_args!("   {line}"))))
        })
        .await?;
        let (daemon, _tasks) = start_daemon(folder.path(), &mock).await?;
        Demo { mock, daemon }
            .play(&folder.path().join("loudspeaker.wav"))
            .await
    })
}

async fn start_daemon(
    folder: &Path,
    mock: &ScriptRunner,
) -> Outcome<(Arc<Daemon>, tokio::task::JoinSet<()>)> {
    let mut microphone = hound::WavWriter::create(folder.join("microphone.wav"), mock::UPLINK_WAV)?;
    mock::speech(REQUEST, UPLINK_RATE)
        .await
        .0
        .into_iter()
        .try_for_each(|sample| microphone.write_sample(sample))?;
    microphone.finalize()?;
    let locations = Locations {
        config: folder.join("demo.toml"),
        state: folder.into(),
        runtime: folder.into(),
    };
    std::fs::write(
        &locations.config,
        format!("{}\n\n{}", mock.configuration(), include_str!("demo.toml")),
    )?;
    let problems = Problems::default();
    let configuration = Configuration::load(&locations, true, &problems)
        .ok_or_else(|| Failure::Configuration(problems.to_string()))?;
    configuration.device_context.store.lock_for_daemon()?;
    Ok(Daemon::start(configuration, locations)?)
}

struct Demo {
    mock: ScriptRunner,
    daemon: Arc<Daemon>,
}

impl Demo {
    async fn play(&mut self, loudspeaker: &Path) -> Outcome {
        print("\n1. The handshake. The cloud lists the tools, which are declared in TOML.")?;
        self.perform("wait device").await?;

        print("\n2. A voice turn. The model's calls switch a GPIO line and move the mixer.")?;
        self.daemon
            .device_context
            .speaker
            .request(Request::Talk)
            .await?;
        self.perform(&format!("hear {REQUEST}")).await?;
        self.expect("call self.lamp.set on=true", "/on", json!(true))
            .await?;
        self.expect(
            "call self.audio_speaker.set_volume volume=40",
            "/volume",
            json!(40),
        )
        .await?;
        self.expect(
            "call self.get_device_status",
            "/audio_speaker/volume",
            json!(40),
        )
        .await?;
        self.perform("say The lamp is on.").await?;
        self.let_the_reply_end().await?;

        print("\n3. A bad argument is refused before it reaches the hardware.")?;
        self.expect(
            "call self.audio_speaker.set_volume volume=400",
            "/code",
            json!("invalid_arguments"),
        )
        .await?;

        print(
            "\n4. The blind never reaches its end switch. The call times out, and the reply goes on meanwhile.",
        )?;
        let before = hound::WavReader::open(loudspeaker)?.duration();
        self.perform("start self.blind.close").await?;
        self.perform("say I am closing the blind, and I keep talking while we wait for it.")
            .await?;
        self.expect("wait answers", "/code", json!("timeout"))
            .await?;
        self.let_the_reply_end().await?;
        let seconds =
            (hound::WavReader::open(loudspeaker)?.duration() - before) as f32 / MIX_RATE as f32;
        let gaps = self.daemon.status().audio.playback.late_audio;
        print(format_args!(
            "   The loudspeaker played {seconds:.1} s. Gaps in the replies: {gaps}."
        ))?;

        if self.mock.violations() > 0 {
            return Err(Failure::Message("the daemon broke the protocol".into()));
        }
        print(
            "\nNext: `speakerd mock-cloud` does the same with your own tools, and `speakerd init` sets up a real cloud.",
        )
    }

    async fn perform(&mut self, line: &str) -> Outcome {
        match ScriptCommand::parse(line).map_err(|error| Failure::Message(error.to_string()))? {
            Some(line) => self
                .mock
                .perform(line)
                .await
                .map_err(|error| Failure::Message(error.to_string())),
            None => Ok(()),
        }
    }

    /// The demo fails rather than narrate something that did not happen.
    async fn expect(&mut self, line: &str, pointer: &str, value: Value) -> Outcome {
        self.perform(line).await?;
        if self.mock.last_answer().pointer(pointer) == Some(&value) {
            return Ok(());
        }
        Err(Failure::Message(format!(
            "`{line}` gave {}",
            self.mock.last_answer()
        )))
    }

    async fn let_the_reply_end(&mut self) -> Outcome {
        while ["thinking", "speaking"]
            .iter()
            .any(|state| self.daemon.status().state == *state)
        {
            self.mock
                .serve_during(tokio::time::sleep(Duration::from_millis(10)))
                .await;
        }
        self.daemon
            .device_context
            .speaker
            .request(Request::Stop)
            .await?;
        self.perform("wait 50ms").await
    }
}
