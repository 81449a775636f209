//! A sound card in a room, for the real libasound. `card.c` says how it behaves.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Peer, Speaker};

/// Offers the ALSA device `default`, which is the card behind ALSA's plug layer.
pub struct Card {
    folder: tempfile::TempDir,
}

impl Card {
    /// `settings` are those of `card.c`, in ALSA's syntax. The microphone hears a faint hiss.
    pub fn new(settings: &str) -> Self {
        let card = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        let library = card.path("card.so");
        let compiled = Command::new("cc")
            .args(["-shared", "-fPIC", "-O1", "-Wl,-z,nodelete", "-o"])
            .arg(&library)
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/e2e/cards/card.c"
            ))
            .arg("-lasound")
            .status();
        assert!(compiled.unwrap().success());

        let folder = card.folder.path();
        let configuration = format!(
            "pcm_type.stand_in.lib {library:?}\n\
             pcm.card {{ type stand_in folder {folder:?} {settings} }}\n\
             pcm.default {{ type plug slave.pcm card }}\n"
        );
        fs::write(card.path("asound.conf"), configuration).unwrap();

        let mut random = fastrand::Rng::with_seed(1);
        card.hear(&[(); 9600].map(|()| random.i16(-8..=8)));
        card
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes the microphone hear these interleaved samples, over and over.
    pub fn hear(&self, samples: &[i16]) {
        let bytes: Vec<u8> = samples.iter().flat_map(|s| s.to_le_bytes()).collect();

        // A running card has the file open, and must never find it empty.
        let mut options = fs::File::options();
        options.write(true).create(true).truncate(false);
        let mut file = options.open(self.path("microphone")).unwrap();
        file.write_all(&bytes).unwrap();
        file.set_len(bytes.len() as u64).unwrap();
    }

    /// What the loudspeaker has sounded, at the card's rate.
    pub fn sounded(&self) -> Vec<i16> {
        let bytes = fs::read(self.path("air")).unwrap();
        let (samples, _) = bytes.as_chunks();
        samples.iter().copied().map(i16::from_le_bytes).collect()
    }

    /// Starts a daemon on this card. Its configuration must have an `[audio]` section.
    pub fn start(&self, mut speaker: Speaker) -> Speaker {
        let configuration = self.path("asound.conf").display().to_string();
        speaker.environment = vec![("ALSA_CONFIG_PATH".into(), configuration)];
        speaker.start(&[]);
        speaker
    }
}

/// Decodes Opus packets of the microphone.
pub fn decode(packets: &[Vec<u8>]) -> Vec<i16> {
    let mut decoder = opus::Decoder::new(16_000, opus::Channels::Mono).unwrap();
    let mut samples = vec![[0; 960]; packets.len()];
    for (packet, samples) in packets.iter().zip(&mut samples) {
        decoder.decode(packet, samples, false).unwrap();
    }
    samples.concat()
}

/// So many seconds of the audio that the speaker sends next.
pub fn uplink(peer: &mut Peer, seconds: usize) -> Vec<i16> {
    let mut packets = Vec::new();
    while packets.len() < seconds * 50 / 3 {
        let message = peer.socket.read().unwrap();
        if message.is_binary() {
            packets.push(message.into_data().to_vec());
        }
    }
    decode(&packets)
}
