//! What holds after any sequence of inputs.

use proptest::prelude::*;

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Down,
    Renewing,
    Up,
}

/// Gives the input with this number, as far as a back end in this state could send it.
fn step(bench: &mut Bench, link: &mut Link, number: u8) {
    let event = |event| [Input::Backend(event)];
    let is_muted = bench.conversation.is_muted();

    match number {
        0 => bench.give([Input::Talk]),
        1 => bench.give([Input::Wake]),
        2 => bench.give([Input::Send]),
        3 => bench.give([Input::Stop]),
        4 => bench.give([ask()]),
        5 => bench.give([Input::Say("s".into())]),
        6 => bench.give([Input::Mute(!is_muted)]),
        7 => bench.speak(0..1),
        8 => bench.keep_silent(0..1),
        9 => bench.end_capture(),
        10 => bench.drain(),
        11 => bench.wait(3),
        12 => bench.wait(40),
        13 | 14 => bench.give([START]),
        15 | 16 => bench.give([audio()]),
        17 => bench.give([END]),
        18 => bench.give([heard()]),
        19 => bench.give(event(BackendEvent::Interrupted)),
        20 => bench.give(event(BackendEvent::NothingHeard)),
        21 => bench.give(event(BackendEvent::Exit)),
        22 => bench.give(event(BackendEvent::Failed)),
        23 => bench.give(event(BackendEvent::GreetingStart)),
        24 => bench.give([CALL_STARTS]),
        25 => bench.give([CALL_ENDS]),
        _ => bench.give(link_events(link, number)),
    };
}

fn link_events(link: &mut Link, number: u8) -> Vec<Input> {
    let (next, events) = match (*link, number) {
        (Link::Up, 26) => (Link::Down, vec![LOST]),
        (Link::Up, 27) => (Link::Down, vec![FINISHED]),
        (Link::Up, 28) => (Link::Renewing, vec![RENEWING]),
        (Link::Up, _) => (Link::Up, vec![]),
        (Link::Renewing, 26) => (Link::Down, vec![LOST, UNREACHABLE]),
        (Link::Down, 26) => (Link::Down, vec![UNREACHABLE]),
        (_, 27) => (*link, vec![Input::Backend(BackendEvent::RefusalStart)]),
        _ => (Link::Up, vec![ONLINE]),
    };
    *link = next;
    events
}

#[derive(Debug)]
struct Scenario {
    listen: Listen,
    full_duplex: bool,
    steps: Vec<u8>,
}

impl Scenario {
    /// Plays it, and calls `check` after each step with that step's number.
    fn run(&self, mut check: impl FnMut(&mut Bench, Link, u8)) -> (Bench, Link) {
        let mut bench = Bench::offline(self.listen, self.full_duplex);
        let mut link = Link::Down;

        for &number in &self.steps {
            step(&mut bench, &mut link, number);
            check(&mut bench, link, number);
            bench.take();
        }
        (bench, link)
    }
}

prop_compose! {
    fn scenario()(
        listen in prop::sample::select(&[Listen::Button, Listen::Hold, Listen::Always][..]),
        full_duplex in any::<bool>(),
        steps in prop::collection::vec(0..32_u8, 0..300),
    ) -> Scenario {
        Scenario { listen, full_duplex, steps }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn nothing_is_sent_to_a_link_that_is_not_online(scenario in scenario()) {
        scenario.run(|bench, link, _| {
            assert!(link == Link::Up || bench.take_commands().is_empty());
        });
    }

    #[test]
    fn the_microphone_streams_only_when_the_state_says_so(scenario in scenario()) {
        scenario.run(|bench, _, _| {
            let is_streaming = matches!(bench.microphone, Microphone::Streaming(_));
            match bench.state {
                State::Idle => assert_eq!(bench.microphone, Microphone::Closed),
                State::Listening => assert!(is_streaming),
                State::Thinking | State::Speaking => assert!(!is_streaming || scenario.full_duplex),
            }
        });
    }

    #[test]
    fn a_muted_microphone_is_closed(scenario in scenario()) {
        scenario.run(|bench, _, _| {
            assert!(!bench.conversation.is_muted() || bench.microphone == Microphone::Closed);
        });
    }

    #[test]
    fn each_text_to_read_out_is_answered_once_by_the_end_of_its_turn(scenario in scenario()) {
        let mut owed = 0;
        scenario.run(|bench, _, number| {
            owed += usize::from(number == 5);
            owed -= bench.actions.iter().filter(|it| matches!(it, Action::ReadOutEnded(_))).count();

            let is_in_turn = matches!(bench.state, State::Thinking | State::Speaking);
            assert!(owed <= usize::from(is_in_turn));
        });
    }

    #[test]
    fn every_state_that_must_end_has_a_deadline(scenario in scenario()) {
        scenario.run(|bench, link, _| {
            let listens_on = scenario.listen == Listen::Always && link == Link::Up;
            let may_last =
                bench.state == State::Idle || (bench.state == State::Listening && listens_on);
            assert!(may_last || bench.conversation.deadline().is_some());
        });
    }

    #[test]
    fn a_tick_never_leaves_a_deadline_in_the_past(scenario in scenario()) {
        scenario.run(|bench, _, _| {
            let deadline = bench.wait(0).conversation.deadline();
            assert!(deadline.is_none_or(|deadline| deadline > bench.now));
        });
    }

    #[test]
    fn left_alone_it_comes_to_rest(scenario in scenario()) {
        let (mut bench, link) = scenario.run(|_, _, _| {});
        bench.give([CALL_ENDS]).wait(100).wait(100).wait(100);

        let listens = scenario.listen == Listen::Always
            && link != Link::Down
            && !bench.conversation.is_muted();
        prop_assert_eq!(bench.state, if listens { State::Listening } else { State::Idle });
    }
}
