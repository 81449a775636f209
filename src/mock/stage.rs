//! Plays the cloud's part towards one device at a time, and tells what passes.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::script::{Awaited, ReplyMode};
use super::server::{Arrival, Server, WebSocket};
use super::xiaozhi::envelope;
use super::{Dialect, HELP, Line, Message, Options, Protocol, Said, Seen, require, voice};
use crate::audio::UPLINK_RATE;
use crate::config::json::text;
use crate::system::{Lock, until};
use crate::tools::MAX_FRAME_BYTES;

const PATIENCE: Duration = Duration::from_secs(60);
const PACKET: Duration = Duration::from_millis(60);
/// As the real server does, a reply starts with this many packets at once.
const AHEAD: u32 = 6;
/// With no recogniser, this much audio counts as an utterance.
const UTTERANCE_SAMPLES: usize = 2 * UPLINK_RATE as usize;
const INITIALIZE: u64 = 1;
const LIST: u64 = 2;

pub struct ScriptRunner {
    server: Arc<Server>,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    tell: Box<dyn Fn(String)>,
    device: Option<Device>,
    manner: ReplyMode,
    recording: Option<hound::WavWriter<BufWriter<File>>>,
    /// How often the device broke the protocol.
    pub violations: usize,
    pub last_answer: Value,
}

struct Device {
    socket: Box<WebSocket>,
    dialect: Box<dyn Dialect>,
    is_ready: bool,
    tools: Vec<Value>,
    calls: BTreeMap<u64, (String, Instant)>,
    last_id: u64,
    /// The frames of a reply, and other frames that are held back, each with its time.
    speech: VecDeque<(Instant, Message)>,
    delayed: VecDeque<(Instant, Message)>,
    manual: bool,
    samples_heard: usize,
    finished: bool,
    questions: usize,
    cloud_calls: usize,
}

impl ScriptRunner {
    /// `tell` gets one line for each thing that happens.
    pub async fn start(mut options: Options, tell: impl Fn(String) + 'static) -> io::Result<Self> {
        if !options.listen.ip().is_loopback() {
            return Err(io::Error::other(
                "the stand-in listens only on loopback, as it lets anybody in",
            ));
        }
        let listener = TcpListener::bind(options.listen).await;
        let listener = listener.map_err(|error| {
            io::Error::other(format!("cannot listen on {}: {error}", options.listen))
        })?;
        options.listen = listener.local_addr()?;
        let recording = options
            .record
            .as_ref()
            .map(|path| hound::WavWriter::create(path, voice::UPLINK_WAV))
            .transpose()
            .map_err(io::Error::other)?;
        let (arrive, arrivals) = mpsc::unbounded_channel();
        let server = Arc::new(Server::new(options, arrive));
        tokio::spawn(server.clone().serve(listener));
        let manner = ReplyMode::After(Duration::ZERO);
        Ok(Self {
            server,
            arrivals,
            tell: Box::new(tell),
            device: None,
            manner,
            recording,
            violations: 0,
            last_answer: Value::Null,
        })
    }

    /// The lines of configuration that point a daemon here.
    pub fn configuration(&self) -> String {
        let Options {
            protocol,
            listen,
            require,
            activation,
            ..
        } = &self.server.options;
        let secret = require
            .as_ref()
            .map(|_| "\ntoken = \"what you gave to --require\"")
            .unwrap_or_default();
        match protocol {
            Protocol::Xiaozhi if activation.is_some() => {
                format!(
                    "[cloud]\nprotocol = \"xiaozhi\"\nota_url = \"http://{listen}/xiaozhi/ota/\""
                )
            }
            Protocol::Xiaozhi => {
                format!(
                    "[cloud]\nprotocol = \"xiaozhi\"\nurl = \"ws://{listen}/xiaozhi/v1/\"{secret}"
                )
            }
            Protocol::XiaozhiEnvelope => {
                format!(
                    "[cloud]\nprotocol = \"xiaozhi-envelope\"\nurl = \"ws://{listen}/\"{secret}"
                )
            }
            Protocol::XiaozhiEndpoint => {
                format!("[mcp]\nendpoint = \"ws://{listen}/mcp/?token=mock\"")
            }
            Protocol::Joyinside => format!(
                "[cloud]\nprotocol = \"joyinside\"\nurl = \"ws://{listen}/soulmate/voiceChat/v1\"\napi_url = \"http://{listen}\"\n\
                 access_key = \"mock\"\nsecret_key = \"mock\"\nbot_id = \"mock\""
            ),
        }
    }

    /// Serves the device until `work` is done.
    pub async fn serve_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let due = self.device.as_ref().and_then(|device| {
                device
                    .speech
                    .front()
                    .into_iter()
                    .chain(device.delayed.front())
                    .map(|(at, _)| *at)
                    .min()
            });
            let receive = async {
                match &mut self.device {
                    Some(device) => device.socket.next().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = until(due) => self.send_due().await,
                message = receive => self.receive(message.and_then(Result::ok)).await,
                Some(arrival) = self.arrivals.recv() => self.arrive(arrival).await,
            }
        }
    }

    async fn wait_for(
        &mut self,
        what: &str,
        condition: impl Fn(&Device) -> bool,
    ) -> Result<&mut Device, String> {
        let (deadline, had_device) = (
            Instant::now() + PATIENCE,
            self.device.as_ref().is_some_and(|device| device.is_ready),
        );
        while !self.device.as_ref().is_some_and(&condition) {
            require(
                Instant::now() < deadline,
                &format!("gave up waiting for {what}"),
            )?;
            require(
                !had_device || self.device.is_some(),
                &format!("the device left while we waited for {what}"),
            )?;
            self.serve_during(tokio::time::sleep(Duration::from_millis(5)))
                .await;
        }
        self.device.as_mut().ok_or_else(String::new)
    }

    async fn ready_device(&mut self) -> Result<&mut Device, String> {
        self.wait_for("a device", |device| device.is_ready).await
    }

    pub async fn perform(&mut self, line: Line) -> Result<(), String> {
        match line {
            Line::Help => (self.tell)(HELP.into()),
            Line::Quit => {}
            Line::Sleep(duration) => {
                self.serve_during(sleep_until(Instant::now() + duration))
                    .await
            }
            Line::Answer(manner) => self.manner = manner,
            Line::Activate => *self.server.activation.locked() = None,
            Line::Expire(secret) => self.server.expire(secret),
            Line::Wait(Awaited::Device) => drop(self.ready_device().await?),
            Line::Wait(Awaited::Answers) => drop(
                self.wait_for("answers", |device| device.calls.is_empty())
                    .await?,
            ),
            Line::Wait(Awaited::Question) => {
                self.wait_for("a question", |device| device.questions > 0)
                    .await?
                    .questions -= 1
            }
            Line::Wait(Awaited::Call) => {
                self.wait_for("a call", |device| device.cloud_calls > 0)
                    .await?
                    .cloud_calls -= 1
            }
            Line::Send(frame) => {
                self.ready_device()
                    .await?
                    .send(vec![Message::text(frame)])
                    .await
            }
            Line::Skill { intent, args } => {
                self.ready_device()
                    .await?
                    .say(Said::Skill {
                        intent: &intent,
                        args: &args,
                    })
                    .await?
            }
            Line::Tools => {
                let tools = self.ready_device().await?.tools.clone();
                tools.iter().for_each(|tool| {
                    (self.tell)(format!(
                        "   {}: {}",
                        text(&tool["name"]),
                        text(&tool["description"])
                    ))
                });
            }
            Line::Call {
                tool,
                arguments,
                wait,
            } => {
                let device = self.ready_device().await?;
                device.last_id += 1;
                let id = device.last_id;
                device.calls.insert(id, (tool.clone(), Instant::now()));
                device
                    .say(Said::Request {
                        id,
                        method: "tools/call",
                        params: json!({ "name": tool, "arguments": arguments }),
                    })
                    .await?;
                (self.tell)(format!("-> call {tool} {arguments}"));
                self.wait_for("the answer", |device| {
                    !wait || !device.calls.contains_key(&id)
                })
                .await?;
            }
            Line::Hear(words) => {
                let is_over = |device: &Device| {
                    if device.manual {
                        device.finished
                    } else {
                        device.samples_heard >= UTTERANCE_SAMPLES
                    }
                };
                let device = self.wait_for("speech", is_over).await?;
                let seconds = std::mem::take(&mut device.samples_heard) as f32 / UPLINK_RATE as f32;
                device.finished = false;
                device.say(Said::Transcript(&words)).await?;
                (self.tell)(format!(
                    "<- {seconds:.1} s of speech\n-> transcript (made up): {words}"
                ));
            }
            Line::Say(words) => {
                self.ready_device().await?;
                self.speak(&words).await?;
                self.wait_for("the reply to be sent", |device| device.speech.is_empty())
                    .await?
                    .samples_heard = 0;
            }
            Line::Interrupt => {
                let device = self.ready_device().await?;
                device.speech.clear();
                device.say(Said::Interrupt).await?;
            }
            Line::Hangup { orderly } => {
                let device = self.ready_device().await?;
                if orderly {
                    let _ = device.socket.as_mut().close(None).await;
                }
                self.device = None;
                (self.tell)("-> hung up".into());
            }
        }
        Ok(())
    }

    async fn speak(&mut self, words: &str) -> Result<(), String> {
        let Some(device) = &mut self.device else {
            return Ok(());
        };
        let (mut samples, trouble) = voice::speech(words, device.dialect.rate()).await;
        let packet = device.dialect.rate() as usize * 60 / 1000;
        samples.resize(samples.len().next_multiple_of(packet), 0);
        let audio = samples.chunks(packet).map(Said::Audio);
        let parts: Vec<_> = [Said::ReplyStart(words)]
            .into_iter()
            .chain(audio)
            .chain([Said::ReplyEnd])
            .map(|said| device.dialect.write(said))
            .collect();
        let start = Instant::now();
        for (index, frames) in (0_u32..).zip(parts) {
            device.speech.extend(
                frames?
                    .into_iter()
                    .map(|frame| (start + PACKET * index.saturating_sub(AHEAD), frame)),
            );
        }
        let (seconds, stand_in) = (
            samples.len() as f32 / device.dialect.rate() as f32,
            trouble.map(|cause| format!(" (as a tone: {cause})")),
        );
        (self.tell)(format!(
            "-> reply, {seconds:.1} s: {words}{}",
            stand_in.unwrap_or_default()
        ));
        Ok(())
    }

    async fn send_due(&mut self) {
        let Some(device) = &mut self.device else {
            return;
        };
        let mut due = Vec::new();
        for queue in [&mut device.speech, &mut device.delayed] {
            due.extend(
                std::iter::from_fn(|| queue.pop_front_if(|(at, _)| *at <= Instant::now()))
                    .map(|(_, frame)| frame),
            );
        }
        device.send(due).await;
    }

    async fn arrive(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Request(request) => (self.tell)(format!("<- {request}")),
            Arrival::Violation(rule) => self.complain(&rule),
            Arrival::Device(socket, dialect) => {
                (self.tell)("<- a device connected".into());
                self.device = Some(Device::new(socket, dialect));
                if self.server.options.protocol == Protocol::XiaozhiEndpoint {
                    let _ = self.react(Seen::Hello).await;
                }
            }
        }
    }

    async fn receive(&mut self, message: Option<Message>) {
        let Some(device) = &mut self.device else {
            return;
        };
        let seen = match message {
            Some(Message::Text(frame)) if frame.len() >= MAX_FRAME_BYTES => {
                Err(format!("a frame stays under {MAX_FRAME_BYTES} bytes"))
            }
            Some(Message::Text(frame)) => serde_json::from_str(&frame)
                .map_err(|_| "text is JSON".into())
                .and_then(|it| device.dialect.read_text(it)),
            Some(Message::Binary(frame)) => device.dialect.read_binary(&frame),
            Some(Message::Close(_)) | None => {
                self.device = None;
                return (self.tell)("<- the device left".into());
            }
            Some(_) => return,
        };
        if let Err(rule) = async { self.react(seen?).await }.await {
            self.complain(&rule);
        }
    }

    fn complain(&mut self, rule: &str) {
        self.violations += 1;
        (self.tell)(format!("!! the device broke a rule: {rule}"));
    }

    async fn react(&mut self, seen: Seen) -> Result<(), String> {
        let Some(device) = &mut self.device else {
            return Ok(());
        };
        let news = match seen {
            Seen::Ping => return device.say(Said::Pong).await,
            Seen::Audio(samples) => {
                device.samples_heard += samples.len();
                let Some(file) = &mut self.recording else {
                    return Ok(());
                };
                let Err(error) = samples
                    .iter()
                    .try_for_each(|sample| file.write_sample(*sample))
                    .and_then(|()| file.flush())
                else {
                    return Ok(());
                };
                self.recording = None;
                format!("!! the recording stopped: {error}")
            }
            Seen::Hello => {
                device.say(Said::Hello).await?;
                if self.server.options.protocol != Protocol::XiaozhiEnvelope {
                    device
                        .say(Said::Request {
                            id: INITIALIZE,
                            method: "initialize",
                            params: json!({ "protocolVersion": "2024-11-05" }),
                        })
                        .await?;
                }
                "<- hello\n-> hello, and a request for the tools".into()
            }
            Seen::Listen { manual } => {
                (device.manual, device.samples_heard, device.finished) = (manual, 0, false);
                "<- listen".into()
            }
            Seen::Finish => {
                device.finished = true;
                "<- end of the utterance".into()
            }
            Seen::Question(words) => {
                device.questions += 1;
                format!("<- question: {words}")
            }
            Seen::Abort => {
                device.speech.clear();
                "<- abort".into()
            }
            Seen::ReadOut(words) => {
                (self.tell)(format!("<- read out: {words}"));
                return self.speak(&words).await;
            }
            Seen::Tools(tools) => device.learn(tools, true)?,
            Seen::Call {
                id,
                tool,
                arguments,
            } => device.answer(&id, &tool, &arguments, self.manner)?,
            Seen::Reply(reply) => match reply["id"].as_u64().ok_or("a reply echoes its id")? {
                INITIALIZE => {
                    return device
                        .say(Said::Request {
                            id: LIST,
                            method: "tools/list",
                            params: json!({}),
                        })
                        .await;
                }
                LIST => {
                    let cursor = text(&reply["result"]["nextCursor"]);
                    if !cursor.is_empty() {
                        device
                            .say(Said::Request {
                                id: LIST,
                                method: "tools/list",
                                params: json!({ "cursor": cursor }),
                            })
                            .await?;
                    }
                    device.learn(
                        reply["result"]["tools"]
                            .as_array()
                            .cloned()
                            .ok_or("a page has tools")?,
                        cursor.is_empty(),
                    )?
                }
                id => {
                    let (tool, asked) = device.calls.remove(&id).ok_or("a call gets one answer")?;
                    let answer = reply["error"]
                        .get("message")
                        .unwrap_or(&reply["result"]["content"][0]["text"]);
                    require(!text(answer).is_empty(), "an answer has text")?;
                    require(
                        reply["error"].is_object() || reply["result"]["isError"].is_boolean(),
                        "a result states isError",
                    )?;
                    self.last_answer =
                        serde_json::from_str(text(answer)).unwrap_or_else(|_| answer.clone());
                    format!(
                        "<- {tool} answered in {} ms: {}",
                        asked.elapsed().as_millis(),
                        text(answer)
                    )
                }
            },
        };
        (self.tell)(news);
        Ok(())
    }
}

impl Device {
    fn new(socket: Box<WebSocket>, dialect: Box<dyn Dialect>) -> Self {
        Self {
            socket,
            manual: dialect.is_manual(),
            dialect,
            is_ready: false,
            tools: Vec::new(),
            calls: BTreeMap::new(),
            last_id: LIST,
            speech: VecDeque::new(),
            delayed: VecDeque::new(),
            samples_heard: 0,
            finished: false,
            questions: 0,
            cloud_calls: 0,
        }
    }

    async fn say(&mut self, said: Said<'_>) -> Result<(), String> {
        let frames = self.dialect.write(said)?;
        self.send(frames).await;
        Ok(())
    }

    /// A broken connection shows at the next read.
    async fn send(&mut self, frames: Vec<Message>) {
        let _ = self
            .socket
            .send_all(&mut futures_util::stream::iter(frames).map(Ok))
            .await;
    }

    fn learn(&mut self, page: Vec<Value>, is_last: bool) -> Result<String, String> {
        let names: Vec<String> = page
            .iter()
            .map(|tool| text(&tool["name"]).to_owned())
            .collect();
        for tool in page {
            let schema = tool.get("inputSchema").unwrap_or(&tool["parameters"]);
            require(
                schema["type"] == "object" && schema["properties"].is_object(),
                "a schema is an object with properties",
            )?;
            require(
                !text(&tool["description"]).is_empty(),
                "a tool has a description",
            )?;
            require(
                self.tools.iter().all(|known| known["name"] != tool["name"]),
                "each tool is listed once",
            )?;
            self.tools.push(tool);
        }
        self.is_ready = is_last;
        Ok(format!("<- tools: {}", names.join(", ")))
    }

    fn answer(
        &mut self,
        id: &Value,
        tool: &str,
        arguments: &Value,
        manner: ReplyMode,
    ) -> Result<String, String> {
        let is_typed = |(name, value): (&String, &Value)| {
            (name == "city" && value.is_string()) || (name == "days" && value.is_i64())
        };
        let is_valid = arguments["city"].is_string()
            && arguments
                .as_object()
                .is_some_and(|given| given.iter().all(is_typed));
        require(
            tool == "get_weather" && is_valid,
            "a call names a listed tool, with arguments of the listed types",
        )?;
        let weather = json!({ "city": arguments["city"], "summary": "sunny", "celsius": 21 });
        let result = envelope(
            "tool_result",
            json!({ "request_id": id, "ok": true, "result": weather }),
        );
        let error = |code, message| {
            envelope(
                "tool_error",
                json!({ "request_id": id, "code": code, "message": message }),
            )
        };
        let (delay, replies) = match manner {
            ReplyMode::After(delay) => (delay, vec![result]),
            ReplyMode::Twice => (Duration::ZERO, vec![result.clone(), result]),
            ReplyMode::Fail => (
                Duration::ZERO,
                vec![error("FAILED", "the weather service is down")],
            ),
            ReplyMode::Timeout => (Duration::ZERO, vec![error("TIMEOUT", "no answer in 5 s")]),
            ReplyMode::Never => (Duration::ZERO, Vec::new()),
        };
        self.delayed.extend(
            replies
                .iter()
                .map(|reply| (Instant::now() + delay, Message::text(reply.to_string()))),
        );
        self.delayed.make_contiguous().sort_by_key(|(at, _)| *at);
        self.cloud_calls += 1;
        Ok(format!("<- call {tool} {arguments}"))
    }
}
