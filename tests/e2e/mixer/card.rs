//! A sound card's mixer for the real libasound, kept in files. `card.c` is its ALSA plugin.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Speaker, eventually};

/// A control, by the name that the kernel gives it.
pub struct Control {
    name: &'static str,
    /// The numbers of its file.
    content: String,
}

pub fn switch(name: &'static str, on: bool) -> Control {
    let content = format!("1 {:5} 1 0 0", u8::from(on));
    Control { name, content }
}

/// `lowest` and `step` are in hundredths of a decibel.
pub fn volume(name: &'static str, value: u32, highest: u32, lowest: i32, step: u32) -> Control {
    let content = format!("2 {value:5} {highest} {lowest} {step}");
    Control { name, content }
}

/// A choice of "Stereo", which is 0 and chosen, and "Mono".
pub fn selector(name: &'static str) -> Control {
    let content = format!("3 {:5} 1 0 0", 0);
    Control { name, content }
}

pub struct Card {
    folder: PathBuf,
}

impl Card {
    /// Makes `hw:NAME` the only card that the speaker can find. It is not plugged in yet.
    pub fn new(speaker: &mut Speaker, name: &str) -> Self {
        let library = speaker.path("card.so");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/mixer/card.c");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", source, "-lasound", "-o"]);
        assert!(compiler.arg(&library).status().unwrap().success());

        let cards = speaker.path("cards");
        fs::create_dir(&cards).unwrap();
        let alsa = format!(
            "ctl_type.folder.lib {library:?}
             ctl.hw {{ @args [ CARD ] @args.CARD.type string
                       type folder cards {cards:?} card $CARD }}"
        );
        speaker.write("asound.conf", alsa);
        let path = speaker.path("asound.conf").display().to_string();
        speaker.environment = vec![("ALSA_CONFIG_PATH".to_owned(), path)];

        Self {
            folder: cards.join(name),
        }
    }

    pub fn plug_in(&self, controls: &[Control]) {
        let draft = self.folder.with_extension("new");
        fs::create_dir(&draft).unwrap();
        for control in controls {
            fs::write(draft.join(control.name), &control.content).unwrap();
        }
        fs::rename(draft, &self.folder).unwrap();
    }

    pub fn unplug(&self) {
        fs::rename(&self.folder, self.folder.with_extension("old")).unwrap();
    }

    /// Changes or adds a control, as another program would.
    pub fn change(&self, control: Control) {
        let draft = self.folder.join(".draft");
        fs::write(&draft, control.content).unwrap();
        fs::rename(draft, self.folder.join(control.name)).unwrap();
    }

    pub fn value(&self, name: &str) -> u32 {
        let content = fs::read_to_string(self.folder.join(name)).unwrap();
        content.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, expected: u32) {
        eventually(|| match self.value(name) {
            value if value == expected => Ok(()),
            value => Err(format!("{name} is at {value}, and not at {expected}")),
        });
    }
}
