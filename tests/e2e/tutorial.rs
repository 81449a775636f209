//! Follows docs/tutorial.md as a reader would. The sentence before a block says what to do with it.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::*;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// The reader's folder, and what runs in terminals 2 and 3.
struct Reader {
    folder: tempfile::TempDir,
    terminals: Vec<ChildGuard>,
}

impl Reader {
    fn follow(&mut self, prose: &str, language: &str, block: &str) {
        let quoted: Vec<&str> = prose.split('`').skip(1).step_by(2).collect();

        if let [.., file, old, new] = quoted[..]
            && prose.contains(&format!("change `{old}` to `{new}`"))
        {
            let path = self.folder.path().join(file);
            fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
        }

        match language {
            "console" => block
                .split("$ ")
                .skip(1)
                .for_each(|exchange| self.run(exchange)),
            "sh" => self.start(block),
            "toml" => self.save(quoted.last().unwrap(), block),
            _ if prose.ends_with("Type this into terminal 2:") => {
                let keyboard = self.terminals[0].0.stdin.as_mut().unwrap();
                keyboard.write_all(block.as_bytes()).unwrap();
            }
            _ if prose.ends_with("Terminal 2 shows:") => self.wait_for(2, block.trim()),
            _ if prose.ends_with("Terminal 3 shows:") => self.wait_for(3, block.trim()),
            _ => panic!("nothing says what to do with:\n{block}"),
        }
    }

    fn shell(&self, line: &str) -> Command {
        let programs = Path::new(BINARY).parent().unwrap().display();
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {} 2>&1", line.trim())]);
        shell.current_dir(&self.folder).env_clear();
        shell
            .env("HOME", self.folder.path())
            .env("PATH", format!("{programs}:/usr/bin:/bin"));
        shell
    }

    fn run(&self, exchange: &str) {
        let (line, expected) = exchange.split_once('\n').unwrap();
        let output = self.shell(line).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{line}");
    }

    fn start(&mut self, line: &str) {
        let number = self.terminals.len() + 2;
        let screen = File::create(self.folder.path().join(format!("terminal-{number}"))).unwrap();
        let running = ChildGuard::start(self.shell(line).stdin(Stdio::piped()).stdout(screen));
        self.terminals.push(running);
    }

    fn save(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn wait_for(&self, terminal: usize, text: &str) {
        let screen = self.folder.path().join(format!("terminal-{terminal}"));
        eventually(|| {
            let shown = fs::read_to_string(&screen).unwrap();
            if shown.contains(text) {
                Ok(())
            } else {
                Err(shown)
            }
        });
    }
}

#[test]
fn the_tutorial_works_word_for_word() {
    // Only the address differs, as port 8000 may be taken. No other test listens on this host.
    let free = TcpListener::bind("127.0.80.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let tutorial = TUTORIAL.replace("127.0.0.1:8000", &free.to_string());
    let mut reader = Reader {
        folder: tempfile::tempdir().unwrap(),
        terminals: Vec::new(),
    };

    let parts: Vec<&str> = tutorial.split("```").collect();
    for [prose, fenced] in parts.as_chunks().0 {
        let (language, block) = fenced.split_once('\n').unwrap();
        reader.follow(prose.trim(), language, block);
    }
    assert_eq!(reader.terminals.len(), 2);
}
