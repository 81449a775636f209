//! A request is never lost to a connection that comes, goes or is renewed.

use super::*;
use crate::conversation::utterance::{LEAD_IN_PACKETS, MAX_PACKETS};

const LEAD_IN: i16 = LEAD_IN_PACKETS as i16;

#[test]
fn words_spoken_while_the_link_comes_up_are_all_sent_in_order() {
    let mut bench = Bench::offline(Listen::WakeWord, false);
    assert!(bench.give([Input::Wake]).has(&Action::Connect));

    bench.speak(0..20).give([START, END, ONLINE]).speak(20..40);
    assert_eq!(bench.take_commands(), utterance(0..40));
}

#[test]
fn whoever_speaks_to_an_unreachable_cloud_is_told_so() {
    for (seconds, event) in [(10, None), (0, Some(UNREACHABLE))] {
        let mut bench = Bench::offline(Listen::Button, false);
        bench.give([Input::Talk]).wait(seconds).give(event);

        assert!(bench.has(&Action::NoConnection));
        assert_eq!(bench.give([ONLINE]).take_commands(), []);
    }
}

#[test]
fn an_utterance_on_a_dead_connection_is_sent_again_once() {
    let mut bench = Bench::online(Listen::Hold);
    bench.give([Input::Talk]).speak(0..3);
    let first = bench.give([Input::Send]).end_capture().take_commands();

    assert_eq!(bench.give([LOST, ONLINE]).take_commands(), first);
    assert!(bench.give([LOST]).has(&Action::NoConnection));
}

#[test]
fn a_question_that_crosses_an_idle_close_is_sent_again() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask()]).take();

    let commands = bench.give([FINISHED, ONLINE]).take_commands();
    assert_eq!(commands, [BackendCommand::Ask("a".into())]);
}

#[test]
fn an_utterance_that_has_lost_its_beginning_is_not_sent_again() {
    let mut bench = Bench::online(Listen::Hold);
    bench.give([Input::Talk]).speak(0..MAX_PACKETS as i16 + 1);

    assert!(bench.give([LOST]).has(&Action::NoConnection));
}

#[test]
fn what_the_cloud_has_acted_on_is_never_sent_again() {
    let turns = [
        (Bench::online(Listen::Button), vec![heard()]),
        (Bench::full_duplex(), vec![heard()]),
        (Bench::online(Listen::Hold), vec![Input::Send, CALL_STARTS]),
        (Bench::online(Listen::Button), vec![ask(), CALL_STARTS]),
    ];

    for (mut bench, acted_on) in turns {
        bench.give([Input::Talk]).speak(0..5);
        bench.give(acted_on).speak(5..6).take();

        assert!(bench.give([LOST, ONLINE]).has(&Action::NoConnection));
        assert_eq!(bench.take_commands(), []);
    }
}

#[test]
fn a_close_after_an_exit_word_is_a_quiet_end() {
    for request in [Input::Talk, ask()] {
        let mut bench = Bench::online(Listen::Button);
        bench.give([request]).take();

        bench.give([heard(), START, FINISHED, ONLINE]).wait(100);
        assert!(!bench.has_sounded());
        assert_eq!(bench.state, State::Idle);
    }
}

#[test]
fn a_goodbye_with_no_farewell_is_a_quiet_end() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Talk, heard()]).take();

    bench.give([Input::Backend(BackendEvent::Exit)]).wait(4);
    assert!(!bench.has_sounded());
    assert_eq!(bench.state, State::Idle);
}

#[test]
fn a_server_that_goes_away_in_mid_turn_is_no_quiet_end() {
    let mut bench = Bench::online(Listen::Button);
    let going_away = BackendEvent::Offline(Disconnect::GoingAway);
    bench.give([Input::Talk, heard(), Input::Backend(going_away)]);

    assert!(bench.has(&Action::NoConnection));
}

#[test]
fn a_renewal_changes_nothing_that_can_be_seen_or_heard() {
    for listen in [Listen::Button, Listen::Always] {
        let mut bench = Bench::online(listen);
        bench.keep_silent(0..500).take();

        bench.give([RENEWING]).keep_silent(500..520).give([ONLINE]);
        let mut actions = bench.take();
        actions.retain(|action| !matches!(action, Action::Command(_)));
        assert_eq!(actions, []);
    }
}

#[test]
fn speech_is_heard_whole_wherever_a_renewal_falls_in_it() {
    const SPEECH: Range<i16> = 100..150;

    for renewal in 70..170 {
        let mut bench = Bench::online(Listen::Always);
        for packet in 0..300 {
            if packet == renewal {
                bench.give([RENEWING]).take();
            } else if packet == renewal + 20 {
                bench.give([ONLINE]);
            }
            bench.capture(packet..packet + 1, SPEECH.contains(&packet));
        }

        let first = renewal.min(SPEECH.start) - LEAD_IN;
        assert_eq!(bench.take_commands(), utterance(first..300), "{renewal}");
    }
}

#[test]
fn a_noise_that_got_no_transcript_is_not_carried_to_the_next_connection() {
    let mut bench = Bench::online(Listen::Always);
    bench.speak(0..5).keep_silent(5..200).take();

    bench.give([RENEWING, ONLINE]).keep_silent(200..240);
    assert_eq!(bench.take_commands(), utterance(200 - LEAD_IN..240));
}

#[test]
fn a_turn_that_begins_during_a_renewal_waits_for_the_new_connection() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([RENEWING, Input::Talk]).speak(0..10);
    assert_eq!(bench.take_commands(), []);

    bench.give([ONLINE]).speak(10..20);
    assert_eq!(bench.take_commands(), utterance(0..20));
}

#[test]
fn a_speaker_that_always_listens_neither_hurries_the_link_nor_complains_of_it() {
    let mut bench = Bench::online(Listen::Always);
    bench.speak(0..5).give([LOST]).speak(5..10);
    bench.give([UNREACHABLE]).wait(100);

    assert!(!bench.has(&Action::Connect) && !bench.has_sounded());
    assert_eq!(bench.microphone, Microphone::Closed);
}

#[test]
fn a_speaker_that_always_listens_keeps_what_is_said_while_it_reconnects() {
    let mut bench = Bench::online(Listen::Always);
    bench.give([FINISHED]).speak(0..10);

    bench.give([ONLINE]).speak(10..20);
    assert_eq!(bench.take_commands(), utterance(0..20));
}

#[test]
fn a_press_that_nothing_came_of_is_forgotten_by_a_speaker_that_always_listens() {
    let mut bench = Bench::online(Listen::Always);
    bench.give([Input::Talk]).keep_silent(0..200).take();

    assert!(!bench.give([LOST, UNREACHABLE]).has_sounded());
}
