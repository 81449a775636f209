//! Sound cards for the real libasound, made of PulseAudio's null sinks; and ways to make and
//! compare audio.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{ChildGuard, eventually};

/// Offers the ALSA devices `loudspeaker` and `microphone`, and a mixer for the first.
pub struct SoundServer {
    process: Option<ChildGuard>,
    folder: tempfile::TempDir,
}

impl SoundServer {
    /// `alsa` is added to the ALSA configuration.
    pub fn new(alsa: &str) -> Self {
        let server = Self {
            process: None,
            folder: tempfile::tempdir().unwrap(),
        };
        let devices = "pcm.loudspeaker { type pulse device out }\n\
                       ctl.loudspeaker { type pulse sink out }\n\
                       pcm.microphone { type pulse device in.monitor }\n";
        fs::write(server.path("asound.conf"), format!("{devices}{alsa}")).unwrap();
        fs::write(server.path("client.conf"), "autospawn = no\n").unwrap();
        server
    }

    pub fn plug_in(&mut self) {
        let _ = fs::remove_file(self.path("socket"));
        let mut command = self.command("pulseaudio");
        command
            .args([
                "-n",
                "--daemonize=no",
                "--exit-idle-time=-1",
                "--use-pid-file=no",
                "--disable-shm",
            ])
            .stderr(Stdio::null());
        for sink in ["out", "in"] {
            command.arg("-L").arg(format!(
                "module-null-sink sink_name={sink} rate=48000 channels=2 norewinds=1"
            ));
        }
        command.arg("-L").arg(format!(
            "module-native-protocol-unix socket={} auth-anonymous=1",
            self.path("socket").display()
        ));
        self.process = Some(ChildGuard::start(&mut command));
        eventually(|| {
            self.command("pactl")
                .arg("info")
                .output()
                .unwrap()
                .status
                .success()
                .then_some(())
                .ok_or("no server".into())
        });
    }

    pub fn unplug(&mut self) {
        self.process = None;
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn environment(&self) -> Vec<(String, String)> {
        let variables = [
            ("HOME", self.path("").display().to_string()),
            ("XDG_RUNTIME_DIR", self.path("").display().to_string()),
            (
                "PULSE_SERVER",
                format!("unix:{}", self.path("socket").display()),
            ),
            (
                "PULSE_CLIENTCONFIG",
                self.path("client.conf").display().to_string(),
            ),
            (
                "ALSA_CONFIG_PATH",
                self.path("asound.conf").display().to_string(),
            ),
        ];
        variables
            .map(|(name, value)| (name.to_owned(), value))
            .into()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.envs(self.environment());
        command
    }

    /// Plays 16 kHz audio into the microphone, and returns when it is over.
    pub fn speak(&self, samples: &[i16]) {
        write_wav(&self.path("spoken.wav"), samples);
        assert!(
            self.command("paplay")
                .args(["-d", "in"])
                .arg(self.path("spoken.wav"))
                .status()
                .unwrap()
                .success()
        );
    }

    /// Records the loudspeaker at 16 kHz, and returns a way to get what it has played so far.
    pub fn record(&self) -> impl Fn() -> Vec<i16> + use<> {
        let path = self.path("played.raw");
        let mut command = self.command("parec");
        command.args([
            "-d",
            "out.monitor",
            "--format=s16le",
            "--rate=16000",
            "--channels=1",
            "--latency-msec=100",
        ]);
        let recorder = ChildGuard::start(command.stdout(File::create(&path).unwrap()));
        let played = move || {
            let _alive = &recorder;
            fs::read(&path)
                .unwrap()
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(i16::from_le_bytes)
                .collect::<Vec<_>>()
        };
        eventually(|| played().pop().ok_or("nothing recorded".into()));
        played
    }
}

pub fn write_wav(path: &Path, samples: &[i16]) {
    let format = hound::WavSpec {
        channels: 1,
        sample_rate: 16_000,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = hound::WavWriter::create(path, format).unwrap();
    for &sample in samples {
        file.write_sample(sample).unwrap();
    }
}

/// At 16 kHz, by the crudest resampling, which is enough to compare loudness.
pub fn read_wav(path: &Path) -> Vec<i16> {
    let Ok(file) = hound::WavReader::open(path) else {
        return Vec::new();
    };
    let rate = file.spec().sample_rate as usize;
    let samples: Vec<i16> = file.into_samples().map_while(Result::ok).collect();
    (0..samples.len() * 16_000 / rate)
        .map(|index| samples[index * rate / 16_000])
        .collect()
}

/// Synthetic speech at 16 kHz.
pub fn speech(text: &str) -> Vec<i16> {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(
        Command::new("espeak-ng")
            .args(["-v", "en-us", "-w"])
            .arg(file.path())
            .arg(text)
            .status()
            .unwrap()
            .success()
    );
    read_wav(file.path())
}

/// 400 Hz at 16 kHz.
pub fn tone(seconds: f32) -> Vec<i16> {
    (0..(seconds * 16_000.0) as usize)
        .map(|n| (8000.0 * (std::f32::consts::TAU * (n % 40) as f32 / 40.0).sin()) as i16)
        .collect()
}

pub fn opus_packets(samples: &[i16]) -> Vec<Vec<u8>> {
    let mut encoder =
        opus::Encoder::new(16_000, opus::Channels::Mono, opus::Application::Audio).unwrap();
    samples
        .as_chunks::<960>()
        .0
        .iter()
        .map(|packet| encoder.encode_vec(packet, 1500).unwrap())
        .collect()
}

/// How well the loudness of `heard` follows that of `said`, from 0 to 1, at the best delay.
///
/// It is the lowest figure of the three thirds, so a lost syllable or a gap anywhere pulls it down.
pub fn loudness_correlation(said: &[i16], heard: &[i16]) -> f32 {
    let envelope = |samples: &[i16]| -> Vec<f32> {
        samples
            .windows(320)
            .step_by(80)
            .map(|window| {
                window
                    .iter()
                    .map(|sample| f32::from(*sample).powi(2))
                    .sum::<f32>()
                    .sqrt()
            })
            .collect()
    };
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = |a: &[f32], b: &[f32]| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1.0);

    let said = envelope(said);
    let heard = envelope(&[heard, &[0; 16_000]].concat());
    let Some(best) = heard
        .windows(said.len())
        .max_by(|a, b| dot(&said, a).total_cmp(&dot(&said, b)))
    else {
        return 0.0;
    };
    let third = said.len().div_ceil(3);
    said.chunks(third)
        .zip(best.chunks(third))
        .map(|(said, heard)| cosine(said, heard))
        .fold(1.0, f32::min)
}

/// A reply for [`assert_unbroken`].
///
/// It starts with silence, in which a busy machine can take its time to deliver the rest.
pub fn steady_reply(seconds: f32) -> Vec<Vec<u8>> {
    opus_packets(&[vec![0; 16 * 960], tone(seconds)].concat())
}

/// Checks that `played` holds the [`tone`] for this long, with no gap of 5 ms or more.
#[track_caller]
pub fn assert_unbroken(played: &[i16], seconds: f32) {
    let loud: Vec<bool> = played
        .chunks(40)
        .map(|cycle| cycle.iter().any(|sample| sample.unsigned_abs() > 1000))
        .collect();
    let stretches: Vec<f32> = loud
        .split(|loud| !loud)
        .filter(|run| !run.is_empty())
        .map(|run| run.len() as f32 / 400.0)
        .collect();
    assert!(
        matches!(stretches[..], [only] if (only - seconds).abs() < 0.03),
        "{stretches:?}"
    );
}
