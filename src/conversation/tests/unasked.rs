//! The speaker never talks to an empty room.

use super::*;

const GREETING: Input = Input::Backend(BackendEvent::GreetingStart);
const REFUSAL: Input = Input::Backend(BackendEvent::RefusalStart);

#[test]
fn only_the_first_connections_greeting_is_played() {
    for start in [GREETING, START] {
        let mut bench = Bench::offline(Listen::Button, false);
        bench.give([UNREACHABLE, start.clone(), audio(), END, ONLINE]);
        assert!(bench.has_played());
        bench.drain().take();

        assert!(!bench.give([LOST, start, audio(), END, ONLINE]).has_played());
    }
}

#[test]
fn a_greeting_does_not_cost_the_words_that_are_being_sent() {
    let mut bench = Bench::offline(Listen::Button, false);
    bench.give([Input::Talk]).speak(0..10);

    bench.give([ONLINE, GREETING, audio(), END]).speak(10..20);
    assert!(!bench.has_played());
    assert_eq!(bench.take_commands(), utterance(0..20));
}

#[test]
fn a_server_that_greets_each_renewed_connection_is_not_heard() {
    let mut bench = Bench::online(Listen::Always);
    bench.give([RENEWING, ONLINE]).wait(1);

    assert!(!bench.give([START, audio(), END]).has_played());
}

#[test]
fn a_refusal_is_played_once_unasked() {
    let mut bench = Bench::offline(Listen::Button, false);
    assert!(bench.give([REFUSAL, audio(), UNREACHABLE]).has_played());
    bench.drain().take();
    assert_eq!(bench.state, State::Idle);

    assert!(!bench.give([REFUSAL, audio(), UNREACHABLE]).has_sounded());
}

#[test]
fn a_refusal_is_played_again_to_whoever_presses_the_button() {
    let mut bench = Bench::offline(Listen::Button, false);
    bench.give([REFUSAL, audio(), UNREACHABLE]).drain().take();

    bench.give([Input::Talk, REFUSAL, audio(), UNREACHABLE]);
    assert!(bench.has_played() && !bench.has(&Action::NoConnection));
}

#[test]
fn a_reply_that_nobody_asked_for_fails_without_a_sound() {
    for ending in [Input::Tick, LOST, Input::Backend(BackendEvent::Failed)] {
        let mut bench = Bench::online(Listen::Button);
        bench.give([START, ending]).wait(35);

        assert!(!bench.has_sounded());
        assert_eq!(bench.state, State::Idle);
    }
}
