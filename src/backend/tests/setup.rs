//! The questions that each back end asks in `speakerd init`.

use crate::backend::{Echo, PROTOCOLS, Prompt, PromptError, SetupValues};

/// Gives prepared answers, and keeps those that were typed unseen.
struct Script {
    answers: std::vec::IntoIter<&'static str>,
    hidden: Vec<String>,
}

impl Prompt for Script {
    fn ask(&mut self, _question: &str, echo: Echo) -> Result<Option<String>, PromptError> {
        let answer = self.answers.next().map(str::to_owned);
        if echo == Echo::Hidden {
            self.hidden.extend(answer.clone());
        }
        Ok(answer)
    }

    fn tell(&mut self, _message: &str) {}
}

/// Answers a protocol's questions, and checks that exactly the secrets were hidden.
fn answer(protocol: &str, answers: Vec<&'static str>) -> SetupValues {
    let protocol = PROTOCOLS.iter().find(|row| row.name == protocol).unwrap();
    let mut script = Script {
        answers: answers.into_iter(),
        hidden: Vec::new(),
    };

    let values = (protocol.ask)(&mut script).unwrap();
    assert!(values.secrets.values().eq(&script.hidden));
    values
}

#[test]
fn an_ota_address_is_all_that_xiaozhi_needs() {
    let values = answer(
        "xiaozhi",
        vec!["voice.example", "https://voice.example/ota/", "unread"],
    );

    assert_eq!(
        values.plain,
        [("ota_url", "https://voice.example/ota/".into())]
    );
    assert!(values.secrets.is_empty());
}

#[test]
fn the_envelope_dialect_takes_only_a_socket_and_then_its_token() {
    let answers = vec!["https://voice.example/", "wss://voice.example/", "sesame"];
    let values = answer("xiaozhi-envelope", answers);

    assert_eq!(values.plain, [("url", "wss://voice.example/".into())]);
    assert_eq!(values.secrets["token"], "sesame");
}

#[test]
fn a_joyinside_bot_that_exists_is_not_registered() {
    let values = answer("joyinside", vec!["ak", "sk", "bot-1", "unread"]);

    assert_eq!(values.plain, [("bot_id", "bot-1".into())]);
}
