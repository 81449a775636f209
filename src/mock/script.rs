//! The lines that drive the stand-in, typed or from a file.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::config::{closest, parse_duration};

pub const HELP: &str = "\
call NAME [KEY=VALUE... | JSON]   call a tool and wait for its answer
start NAME [KEY=VALUE... | JSON]  call a tool and go on
tools                             list the device's tools
hear TEXT                         wait for speech, then pretend that it was TEXT
say TEXT                          speak a reply
interrupt                         cut the reply off, as on barge-in
wait 2s | device | question | call | answers
answer ok | after 6s | twice | fail | timeout | never
                                  envelope: how get_weather answers from now on
skill INTENT [KEY=VALUE... | JSON]  JoyInside: send a skill event
send JSON                         send any text frame
activate                          Xiaozhi: accept the activation code
expire [SECRET]                   refuse the tokens given so far, and --require SECRET from now on
close | drop                      end the connection, in good order or not
help | quit";

const VERBS: &[&str] = &[
    "call",
    "start",
    "tools",
    "hear",
    "say",
    "interrupt",
    "wait",
    "answer",
    "skill",
    "send",
    "activate",
    "expire",
    "close",
    "drop",
    "help",
    "quit",
];

#[derive(Debug, PartialEq)]
pub enum Line {
    Call {
        tool: String,
        arguments: Value,
        wait: bool,
    },
    Tools,
    Hear(String),
    Say(String),
    Interrupt,
    Sleep(Duration),
    Wait(Awaited),
    Answer(ReplyMode),
    Skill {
        intent: String,
        args: Value,
    },
    Send(String),
    Activate,
    Expire(Option<String>),
    Hangup {
        orderly: bool,
    },
    Help,
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    Device,
    Question,
    Call,
    Answers,
}

/// How the cloud's own tool answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplyMode {
    After(Duration),
    Twice,
    Fail,
    Timeout,
    Never,
}

impl Line {
    /// `None` for a blank line or a comment.
    pub fn parse(line: &str) -> Result<Option<Self>, String> {
        let (verb, rest) = split(line.trim_start_matches('\u{feff}'));
        let verb = verb.to_lowercase();
        let word = rest.to_lowercase();
        Ok(Some(match (verb.as_str(), split(&word)) {
            _ if verb.is_empty() || verb.starts_with('#') => return Ok(None),
            ("call" | "start" | "hear" | "say" | "skill" | "send", ("", _)) => {
                return Err(format!("`{verb}` needs more; see `help`"));
            }
            ("call" | "start", _) => Self::Call {
                tool: split(rest).0.into(),
                arguments: arguments(split(rest).1)?,
                wait: verb == "call",
            },
            ("skill", _) => Self::Skill {
                intent: split(rest).0.into(),
                args: arguments(split(rest).1)?,
            },
            ("hear", _) => Self::Hear(rest.into()),
            ("say", _) => Self::Say(rest.into()),
            ("send", _) => Self::Send(rest.into()),
            ("wait", ("device", "")) => Self::Wait(Awaited::Device),
            ("wait", ("question", "")) => Self::Wait(Awaited::Question),
            ("wait", ("call", "")) => Self::Wait(Awaited::Call),
            ("wait", ("answers", "")) => Self::Wait(Awaited::Answers),
            ("wait", _) if let Some(duration) = parse_duration(rest) => Self::Sleep(duration),
            ("answer", ("ok", "")) => Self::Answer(ReplyMode::After(Duration::ZERO)),
            ("answer", ("after", delay)) if let Some(delay) = parse_duration(delay) => {
                Self::Answer(ReplyMode::After(delay))
            }
            ("answer", ("twice", "")) => Self::Answer(ReplyMode::Twice),
            ("answer", ("fail", "")) => Self::Answer(ReplyMode::Fail),
            ("answer", ("timeout", "")) => Self::Answer(ReplyMode::Timeout),
            ("answer", ("never", "")) => Self::Answer(ReplyMode::Never),
            ("tools", ("", _)) => Self::Tools,
            ("interrupt", ("", _)) => Self::Interrupt,
            ("activate", ("", _)) => Self::Activate,
            ("expire", _) => {
                Self::Expire(Some(rest.into()).filter(|secret: &String| !secret.is_empty()))
            }
            ("close" | "drop", ("", _)) => Self::Hangup {
                orderly: verb == "close",
            },
            ("help", _) => Self::Help,
            ("quit" | "exit", ("", _)) => Self::Quit,
            _ if VERBS.contains(&verb.as_str()) => {
                return Err(format!("`{verb}` does not take `{rest}`; see `help`"));
            }
            _ => {
                return Err(format!(
                    "unknown command `{verb}`; try `{}`",
                    closest(&verb, VERBS.iter().copied()).unwrap_or("help")
                ));
            }
        }))
    }
}

fn split(text: &str) -> (&str, &str) {
    let (first, rest) = text
        .trim()
        .split_once(char::is_whitespace)
        .unwrap_or((text.trim(), ""));
    (first, rest.trim())
}

fn arguments(text: &str) -> Result<Value, String> {
    if text.starts_with('{') {
        return serde_json::from_str(text)
            .map_err(|error| format!("the arguments are not JSON: {error}"));
    }
    let pairs = text.split_whitespace().map(|pair| {
        let (key, value) = pair.split_once('=').ok_or(format!(
            "write `{pair}` as KEY=VALUE, or give all arguments as JSON"
        ))?;
        Ok((
            key.to_owned(),
            serde_json::from_str(value).unwrap_or_else(|_| value.into()),
        ))
    });
    pairs
        .collect::<Result<Map<_, _>, String>>()
        .map(Value::Object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reads_the_same_however_it_was_typed() {
        let call = Line::Call {
            tool: "self.Lamp".into(),
            arguments: serde_json::json!({ "on": true, "tint": "暖黄" }),
            wait: true,
        };
        for typed in [
            "call self.Lamp on=true tint=暖黄",
            "\u{feff}  CALL\tself.Lamp  {\"on\": true, \"tint\": \"暖黄\"} \r",
        ] {
            assert_eq!(Line::parse(typed).unwrap().as_ref(), Some(&call));
        }
        assert_eq!(
            (Line::parse(" \r"), Line::parse("# say")),
            (Ok(None), Ok(None))
        );
        assert_eq!(
            Line::parse("cal x"),
            Err("unknown command `cal`; try `call`".into())
        );
    }
}
