use std::time::Duration;

use proptest::prelude::*;
use tokio::time::Instant;

use super::*;

const ONLINE: Input = Input::Cloud(BackendEvent::Online { speaks_bytes: 20 });
const OFFLINE: Input = Input::Cloud(BackendEvent::Offline);
const START: Input = Input::Cloud(BackendEvent::ReplyStart);
const END: Input = Input::Cloud(BackendEvent::ReplyEnd);

fn audio() -> Input {
    Input::Cloud(BackendEvent::Audio(Packet::Opus(vec![0x58])))
}

fn heard() -> Input {
    Input::Cloud(BackendEvent::Heard("hello".into()))
}

struct Bench {
    conversation: Conversation,
    now: Instant,
    microphone: Microphone,
    stream: u64,
    mark: u64,
}

impl Bench {
    fn offline(listen: Listen, full_duplex: bool) -> Self {
        let conversation = Conversation::new(
            Settings {
                listen,
                full_duplex,
                ..Settings::default()
            },
            false,
        );
        Self {
            conversation,
            now: Instant::now(),
            microphone: Microphone::Closed,
            stream: 0,
            mark: 0,
        }
    }

    fn online(listen: Listen, full_duplex: bool) -> Self {
        let mut bench = Self::offline(listen, full_duplex);
        bench.give([ONLINE]);
        bench
    }

    fn give(&mut self, inputs: impl IntoIterator<Item = Input>) -> Vec<Action> {
        let actions: Vec<_> = inputs
            .into_iter()
            .flat_map(|input| self.conversation.handle(input, self.now))
            .collect();
        for action in &actions {
            match *action {
                Action::Microphone(Microphone::Streaming(stream)) => {
                    (self.microphone, self.stream) = (Microphone::Streaming(stream), stream)
                }
                Action::Microphone(microphone) => self.microphone = microphone,
                Action::Mark(mark) => self.mark = mark,
                _ => {}
            }
        }
        actions
    }

    fn speak(&mut self, packets: std::ops::Range<u8>) -> Vec<Action> {
        let stream = self.stream;
        self.give(packets.map(|n| Input::Captured {
            stream,
            packet: vec![n],
            voiced: true,
        }))
    }

    fn wait(&mut self, seconds: u64) -> Vec<Action> {
        self.now += Duration::from_secs(seconds);
        self.give([Input::Tick])
    }

    fn state(&self) -> State {
        self.conversation.state()
    }
}

fn orders(actions: Vec<Action>) -> Vec<BackendCommand> {
    actions
        .into_iter()
        .filter_map(|action| {
            if let Action::Tell(order) = action {
                Some(order)
            } else {
                None
            }
        })
        .collect()
}

fn utterance(packets: std::ops::Range<u8>) -> Vec<BackendCommand> {
    [BackendCommand::StartListening]
        .into_iter()
        .chain(packets.map(|n| BackendCommand::Audio(vec![n])))
        .collect()
}

#[test]
fn in_half_duplex_the_microphone_reopens_only_when_the_loudspeaker_has_drained() {
    let mut bench = Bench::online(Listen::Button, false);
    bench.give([Input::Talk, heard(), START, audio()]);
    assert_eq!(
        (bench.state(), bench.microphone),
        (State::Speaking, Microphone::Closed)
    );
    assert_eq!(orders(bench.speak(0..3)), []);
    bench.give([END, END, Input::Drained(0)]);
    assert_eq!(
        (bench.state(), bench.microphone),
        (State::Speaking, Microphone::Standby)
    );
    assert_eq!(
        orders(bench.give([Input::Drained(bench.mark)])),
        [BackendCommand::StartListening]
    );
    assert!(bench.wait(9).is_empty());
    assert!(bench.wait(1).contains(&Action::Sound(Sound::Done)));
    assert_eq!(
        (bench.state(), bench.microphone),
        (State::Idle, Microphone::Closed)
    );
}

#[test]
fn in_full_duplex_one_stream_runs_through_and_a_voice_cuts_the_reply_off() {
    let mut bench = Bench::online(Listen::Button, true);
    bench.give([Input::Talk, heard(), START, audio()]);
    assert_eq!(orders(bench.speak(0..1)), [BackendCommand::Audio(vec![0])]);
    assert!(bench.give([END, heard()]).contains(&Action::Clear));
    bench.give([START, audio(), END]);
    assert_eq!(
        bench.give([Input::Drained(bench.mark)]),
        [Action::Enter(State::Listening)]
    );
}

#[test]
fn words_spoken_while_the_link_comes_up_are_all_sent_in_order() {
    let mut bench = Bench::offline(Listen::WakeWord, false);
    assert!(bench.give([Input::Wake]).contains(&Action::Connect));
    let actions = [
        bench.speak(0..20),
        bench.give([START, END, ONLINE]),
        bench.speak(20..40),
    ]
    .concat();
    assert_eq!(orders(actions), utterance(0..40));
}

#[test]
fn hold_sends_the_last_packet_before_the_stop_and_sends_again_once_if_the_link_was_dead() {
    let mut bench = Bench::online(Listen::Hold, false);
    let whole = [utterance(0..3), vec![BackendCommand::StopListening]].concat();
    let actions = [
        bench.give([Input::Talk]),
        bench.speak(0..2),
        bench.give([heard(), START, Input::Send]),
        bench.speak(2..3),
    ]
    .concat();
    assert_eq!(
        orders(
            [
                actions,
                bench.give([Input::CaptureEnded {
                    stream: bench.stream
                }])
            ]
            .concat()
        ),
        whole
    );
    assert_eq!(orders(bench.give([OFFLINE, ONLINE])), whole);
    assert!(bench.give([OFFLINE]).contains(&Action::NoConnection));
}

#[test]
fn what_the_cloud_has_acted_on_is_never_sent_again() {
    for full_duplex in [false, true] {
        let mut bench = Bench::online(Listen::Button, full_duplex);
        bench.give([Input::Talk]);
        bench.speak(0..5);
        bench.give([heard()]);
        bench.speak(5..6);
        let actions = bench.give([OFFLINE, ONLINE]);
        assert!(actions.contains(&Action::NoConnection));
        assert_eq!(orders(actions), []);
    }
}

#[test]
fn whoever_speaks_to_an_unreachable_cloud_is_told_so() {
    for ending in [
        |bench: &mut Bench| bench.wait(10),
        |bench: &mut Bench| bench.give([Input::Cloud(BackendEvent::Unreachable)]),
    ] {
        let mut bench = Bench::offline(Listen::Button, false);
        bench.give([Input::Talk]);
        assert!(ending(&mut bench).contains(&Action::NoConnection));
        assert_eq!(orders(bench.give([ONLINE])), []);
    }
}

#[test]
fn stop_drops_the_reply_at_once_and_what_still_comes_of_it() {
    let mut bench = Bench::online(Listen::Button, false);
    bench.give([Input::Ask("a".into()), START, audio()]);
    let abort = Action::Tell(BackendCommand::Abort {
        by_wake_word: false,
    });
    assert_eq!(
        bench.give([Input::Stop]),
        [Action::Clear, abort, Action::Enter(State::Idle)]
    );
    assert_eq!(bench.give([audio(), END]), []);
}

#[test]
fn noise_keeps_the_microphone_open_for_a_minute_at_most() {
    let mut bench = Bench::online(Listen::Button, false);
    bench.give([Input::Talk]);
    for _ in 0..60 {
        assert_eq!(bench.state(), State::Listening);
        bench.speak(0..1);
        bench.wait(1);
    }
    assert_eq!(bench.state(), State::Idle);
}

#[test]
fn the_speakers_own_announcement_is_not_sent_in_half_duplex() {
    let mut bench = Bench::online(Listen::Always, false);
    let actions = [
        bench.give([Input::Announcing(true)]),
        bench.speak(0..2),
        bench.give([Input::Announcing(false)]),
        bench.speak(2..3),
    ];
    assert_eq!(orders(actions.concat()), [BackendCommand::Audio(vec![2])]);
}

#[test]
fn the_clouds_voice_is_used_between_turns_and_a_silent_cloud_gives_the_text_back() {
    let say = |text: &str| Input::Say(text.into());
    let mut bench = Bench::online(Listen::Button, false);
    assert_eq!(
        bench.give([say("more than twenty bytes")]),
        [Action::Said(false)]
    );
    assert_eq!(
        orders(bench.give([say("hi"), START, audio(), END])),
        [BackendCommand::Speak("hi".into())]
    );
    assert!(
        bench
            .give([Input::Drained(bench.mark)])
            .contains(&Action::Said(true))
    );
    bench.give([say("hi")]);
    assert!(bench.wait(4).contains(&Action::Said(false)));
    assert!(
        bench
            .give([Input::Talk, say("hi")])
            .contains(&Action::Said(false))
    );
}

#[test]
fn a_reply_outwaits_a_long_announcement_and_half_an_utterance_is_not_sent_again() {
    let mut bench = Bench::online(Listen::Hold, false);
    bench.give([Input::Announcing(true), START, audio(), END]);
    let actions = [
        bench.wait(100),
        bench.wait(34),
        bench.give([Input::Announcing(false)]),
        bench.wait(34),
    ];
    assert_eq!(actions.concat(), []);

    bench.give([Input::Talk]);
    bench.speak(0..201);
    assert!(bench.give([OFFLINE]).contains(&Action::NoConnection));
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn whatever_happens_it_is_never_stuck_and_never_listens_in_secret(
        listen in prop::sample::select(&[Listen::Button, Listen::Hold, Listen::Always][..]),
        full_duplex: bool,
        steps in prop::collection::vec(0..23_u8, 0..120),
    ) {
        let mut bench = Bench::offline(listen, full_duplex);
        let (mut online, mut owed) = (false, 0);
        for step in steps {
            let input = match step {
                0 => Input::Talk,
                1 => Input::Wake,
                2 => Input::Send,
                3 => Input::Stop,
                4 => Input::Ask("a".into()),
                5 => Input::Say("s".into()),
                6 => Input::Mute(!bench.conversation.is_muted()),
                7 | 8 => Input::Captured { stream: bench.stream, packet: vec![0], voiced: step == 7 },
                9 => Input::CaptureEnded { stream: bench.stream },
                10 => Input::Drained(bench.mark),
                11 | 12 => { bench.now += Duration::from_secs(if step == 11 { 3 } else { 40 }); Input::Tick }
                13 if online => OFFLINE,
                14 if !online => Input::Cloud(BackendEvent::Unreachable),
                _ if !online => ONLINE,
                14 | 15 => START,
                16 | 17 => audio(),
                18 => END,
                19 => heard(),
                20 => Input::Cloud(BackendEvent::Interrupted),
                21 => Input::Cloud(BackendEvent::NothingHeard),
                _ => Input::Cloud(BackendEvent::Exit),
            };
            online = (online || input == ONLINE) && input != OFFLINE;
            owed += i32::from(step == 5);
            let actions = bench.give([input]);
            owed -= actions.iter().filter(|action| matches!(action, Action::Said(_))).count() as i32;
            let (state, streaming) = (bench.state(), matches!(bench.microphone, Microphone::Streaming(_)));
            prop_assert!(online || orders(actions).is_empty());
            prop_assert_eq!(streaming, state == State::Listening || (streaming && full_duplex && state != State::Idle));
            prop_assert!(!bench.conversation.is_muted() || bench.microphone == Microphone::Closed);
            prop_assert!(owed == 0 || (owed == 1 && matches!(state, State::Thinking | State::Speaking)));
            let may_last = state == State::Idle || (state == State::Listening && listen == Listen::Always && online);
            prop_assert!(may_last || bench.conversation.deadline().is_some());
        }
        (0..3).for_each(|_| drop(bench.wait(100)));
        let listens = listen == Listen::Always && online && !bench.conversation.is_muted();
        prop_assert_eq!(bench.state(), if listens { State::Listening } else { State::Idle });
    }
}
