//! `speakerd demo`: the real daemon against the stand-in cloud.
//!
//! Its devices are twins, and its sound card is a pair of files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{CliError, CliResult, block_on, demo_music, print};
use crate::audio::{MIX_RATE, UPLINK_RATE};
use crate::config::{Locations, Problems};
use crate::daemon::{Configuration, Daemon};
use crate::devices::speaker::Request;
use crate::mock::{self, Protocol, ScriptCommand, ScriptRunner};

const REQUEST: &str = "Turn on the lamp, and the volume to forty.";
/// How often the microphone holds it, each time followed by a pause.
const REQUESTS: usize = 4;
const INTRODUCTION: &str = "\
    The real daemon, on simulated hardware, talks to a stand-in for a Xiaozhi cloud on this \
    machine.\n\
    The stand-in recognises no speech: it follows a script. `->` goes to the speaker, `<-` comes \
    from it.";
const NEXT_STEPS: &str = "\nNext: `speakerd mock-cloud` does the same with your own tools, and \
    `speakerd init` sets up a real cloud.";

pub fn run() -> CliResult {
    log::set_max_level(log::LevelFilter::Warn);
    let folder = tempfile::tempdir()?;
    print(INTRODUCTION)?;

    block_on(async || {
        let cloud = start_cloud().await?;
        write_microphone(folder.path()).await?;
        std::fs::create_dir(folder.path().join("music"))?;
        demo_music::write(&folder.path().join("music/Evening Chord.wav"))?;
        let (daemon, _tasks) = start_daemon(folder.path(), &cloud)?;

        let loudspeaker = folder.path().join("loudspeaker.wav");
        Demo {
            cloud,
            daemon,
            loudspeaker,
        }
        .play()
        .await
    })
}

async fn start_cloud() -> CliResult<ScriptRunner> {
    let options = mock::Options {
        protocol: Protocol::Xiaozhi,
        listen: ([127, 0, 0, 1], 0).into(),
        require: None,
        activation: None,
        record: None,
    };

    let cloud = ScriptRunner::start(options, |text| {
        for line in text.lines() {
            let _ = print(format_args!("   {line}"));
        }
    });
    Ok(cloud.await?)
}

async fn write_microphone(folder: &Path) -> CliResult {
    let (samples, _) = mock::speech(REQUEST, UPLINK_RATE).await;
    let mut file = hound::WavWriter::create(folder.join("microphone.wav"), mock::UPLINK_WAV)?;

    let pause = vec![0; 2 * UPLINK_RATE as usize];
    for sample in [samples, pause].concat().repeat(REQUESTS) {
        file.write_sample(sample)?;
    }
    Ok(file.finalize()?)
}

fn start_daemon(folder: &Path, cloud: &ScriptRunner) -> CliResult<(Arc<Daemon>, JoinSet<()>)> {
    let locations = Locations {
        config: folder.join("demo.toml"),
        state: folder.into(),
        runtime: folder.into(),
    };
    let toml = format!("{}\n\n{}", cloud.configuration(), include_str!("demo.toml"));
    std::fs::write(&locations.config, toml)?;

    let problems = Problems::default();
    match Configuration::load(&locations, true, &problems) {
        Some(configuration) => Ok(Daemon::start(configuration, locations)?),
        None => Err(CliError::Configuration(problems.to_string())),
    }
}

struct Demo {
    cloud: ScriptRunner,
    daemon: Arc<Daemon>,
    loudspeaker: PathBuf,
}

impl Demo {
    async fn play(&mut self) -> CliResult {
        print("\n1. The handshake. The cloud lists the tools, which are declared in TOML.")?;
        self.perform("wait device").await?;

        print("\n2. A voice turn. The model's calls switch a GPIO line and move the mixer.")?;
        self.show_voice_turn().await?;

        print("\n3. A bad argument is refused before it reaches the hardware.")?;
        let too_loud = "call self.audio_speaker.set_volume volume=400";
        self.expect(too_loud, "/code", json!("invalid_arguments"))
            .await?;

        print(
            "\n4. The blind never reaches its end switch. The call times out, and the reply \
             goes on meanwhile.",
        )?;
        self.show_timeout().await?;

        print(
            "\n5. Music makes way for a spoken turn. The bars are measured in the loudspeaker's file.",
        )?;
        self.show_ducking().await?;

        if self.cloud.violations() > 0 {
            return Err(CliError::Message("the daemon broke the protocol".into()));
        }
        print(NEXT_STEPS)
    }

    async fn show_voice_turn(&mut self) -> CliResult {
        self.request(Request::Talk).await?;
        self.perform(&format!("hear {REQUEST}")).await?;

        let calls = [
            ("call self.lamp.set on=true", "/on", json!(true)),
            (
                "call self.audio_speaker.set_volume volume=40",
                "/volume",
                json!(40),
            ),
            (
                "call self.get_device_status",
                "/audio_speaker/volume",
                json!(40),
            ),
        ];
        for (line, pointer, value) in calls {
            self.expect(line, pointer, value).await?;
        }

        self.perform("say The lamp is on.").await?;
        self.finish_reply().await
    }

    async fn show_timeout(&mut self) -> CliResult {
        let before = self.seconds_played()?;
        self.perform("start self.blind.close").await?;
        self.perform("say I am closing the blind, and I keep talking while we wait for it.")
            .await?;
        self.expect("wait answers", "/code", json!("timeout"))
            .await?;
        self.finish_reply().await?;

        let seconds = self.seconds_played()? - before;
        let gaps = self.daemon.status().audio.playback.late_audio;
        print(format_args!(
            "   The loudspeaker played {seconds:.1} s. Gaps in the replies: {gaps}."
        ))
    }

    async fn show_ducking(&mut self) -> CliResult {
        let play = "call self.player.play source=evening";
        self.expect(play, "/title", json!("Evening Chord")).await?;
        self.perform("wait 1s").await?;
        let full = demo_music::latest_level(&self.loudspeaker)?;
        self.show_music_level("before the turn", full, false)
            .await?;

        self.request(Request::Talk).await?;
        self.perform("hear What is this song?").await?;
        self.show_music_level("while it listens", full, true)
            .await?;

        let ask = "call self.player.get_status";
        self.expect(ask, "/state", json!("playing")).await?;
        self.perform("say This is Evening Chord.").await?;
        self.show_music_level("under the reply", full, true).await?;

        self.perform("close").await?;
        self.show_music_level("afterwards", full, false).await?;
        self.request(Request::Stop).await
    }

    /// Prints the music's level once that is as expected, and fails if it never is.
    async fn show_music_level(&mut self, when: &str, full: f32, is_ducked: bool) -> CliResult {
        const ATTEMPTS: usize = 400;
        let expected = if is_ducked { 10.0..25.0 } else { 99.5..100.5 };

        for _ in 0..ATTEMPTS {
            let percent = 100.0 * demo_music::latest_level(&self.loudspeaker)? / full;
            if expected.contains(&percent) {
                let bar = "#".repeat((percent / 4.0).round() as usize);
                return print(format_args!("   Music {when:<17} {bar:<25} {percent:3.0}%"));
            }
            let pause = tokio::time::sleep(Duration::from_millis(50));
            self.cloud.serve_during(pause).await;
        }
        Err(CliError::Message(format!(
            "the music had the wrong level {when}"
        )))
    }

    fn seconds_played(&self) -> CliResult<f32> {
        let samples = hound::WavReader::open(&self.loudspeaker)?.duration();
        Ok(samples as f32 / MIX_RATE as f32)
    }

    async fn request(&self, request: Request) -> CliResult {
        self.daemon.device_context.speaker.request(request).await?;
        Ok(())
    }

    /// Has the stand-in carry out one line of its script.
    async fn perform(&mut self, line: &str) -> CliResult {
        if let Some(command) = ScriptCommand::parse(line)? {
            self.cloud.perform(command).await?;
        }
        Ok(())
    }

    /// Performs a line and checks its answer, so the demo never tells of what did not happen.
    async fn expect(&mut self, line: &str, pointer: &str, value: Value) -> CliResult {
        self.perform(line).await?;

        let answer = self.cloud.last_answer();
        if answer.pointer(pointer) != Some(&value) {
            return Err(CliError::Message(format!("`{line}` gave {answer}")));
        }
        Ok(())
    }

    /// Waits until the reply has been played, and ends the conversation.
    async fn finish_reply(&mut self) -> CliResult {
        while matches!(&*self.daemon.status().state, "thinking" | "speaking") {
            let pause = tokio::time::sleep(Duration::from_millis(10));
            self.cloud.serve_during(pause).await;
        }

        self.request(Request::Stop).await?;
        self.perform("wait 50ms").await
    }
}
