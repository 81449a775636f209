//! Turns on a connection that works.

use super::*;

fn online_with(capabilities: Capabilities) -> Input {
    Input::Backend(BackendEvent::Online(capabilities))
}

#[test]
fn in_half_duplex_the_microphone_reopens_only_when_the_loudspeaker_has_drained() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Talk, heard(), START, audio()]).take();
    assert_eq!(bench.microphone, Microphone::Closed);
    assert_eq!(bench.speak(0..3).take_commands(), []);

    bench.give([END, END, Input::Drained(0)]);
    assert_eq!(bench.state, State::Speaking);
    assert_eq!(bench.microphone, Microphone::Standby);

    assert_eq!(bench.drain().take_commands(), utterance(0..0));
}

#[test]
fn silence_ends_a_conversation_with_the_done_sound() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Talk, heard(), START, audio(), END]);
    bench.drain().take();

    assert_eq!(bench.wait(9).take(), []);
    assert!(bench.wait(1).has(&Action::Sound(Sound::Done)));
    assert_eq!(bench.state, State::Idle);
    assert_eq!(bench.microphone, Microphone::Closed);
}

#[test]
fn noise_keeps_the_microphone_open_for_a_minute_at_most() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Talk]).speak(0..999).wait(0);
    assert_eq!(bench.state, State::Listening);

    bench.speak(0..1).wait(0);
    assert_eq!(bench.state, State::Idle);
}

#[test]
fn in_full_duplex_one_stream_runs_through_the_reply() {
    let mut bench = Bench::full_duplex();
    bench.give([Input::Talk, heard(), START, audio()]).take();
    let sent = bench.speak(0..1).take_commands();
    assert_eq!(sent, [BackendCommand::Audio(vec![0])]);

    bench.give([END]).take();
    assert_eq!(bench.drain().take(), [Action::Enter(State::Listening)]);
}

#[test]
fn in_full_duplex_a_voice_cuts_the_reply_off() {
    let mut bench = Bench::full_duplex();
    bench.give([Input::Talk, heard(), START, audio(), END]);

    assert!(bench.give([heard()]).has(&Action::Clear));
}

#[test]
fn full_duplex_becomes_half_for_a_cloud_that_does_not_listen_while_speaking() {
    let mut bench = Bench::offline(Listen::Button, true);
    bench.give([online_with(Capabilities {
        listens_while_speaking: false,
        ..CAPABILITIES
    })]);

    bench.give([Input::Talk, heard(), START, audio()]);
    assert_eq!(bench.microphone, Microphone::Closed);
}

#[test]
fn a_held_utterance_ends_only_after_the_release_and_its_last_packet() {
    let mut bench = Bench::online(Listen::Hold);
    bench.give([Input::Talk]).speak(0..2);
    bench.give([heard(), START, Input::Send]);
    bench.speak(2..3).end_capture();

    let expected = [utterance(0..3), vec![BackendCommand::StopListening]].concat();
    assert_eq!(bench.take_commands(), expected);
}

#[test]
fn a_cloud_that_does_not_wait_for_the_release_may_end_a_held_utterance() {
    let mut bench = Bench::offline(Listen::Hold, false);
    bench.give([online_with(Capabilities {
        waits_for_release: false,
        ..CAPABILITIES
    })]);

    bench.give([Input::Talk, heard()]);
    assert_eq!(bench.state, State::Thinking);
}

#[test]
fn a_question_that_the_cloud_cannot_take_is_refused_and_not_sent() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Ask("more than twenty bytes".into())]);

    assert!(bench.has(&Action::QuestionRefused));
    assert_eq!(bench.take_commands(), []);
    assert_eq!(bench.state, State::Idle);
}

#[test]
fn the_speakers_own_announcement_and_alarm_are_not_sent_in_half_duplex() {
    for sounding in [Input::Announcing, Input::Ringing] {
        let mut bench = Bench::online(Listen::Always);
        bench.give([sounding(true)]).speak(0..2);
        bench.give([sounding(false)]).speak(2..3);

        assert_eq!(bench.take_commands(), [BackendCommand::Audio(vec![2])]);
    }
}

#[test]
fn a_reply_outwaits_a_long_announcement() {
    let mut bench = Bench::online(Listen::Hold);
    bench
        .give([Input::Announcing(true), START, audio(), END])
        .take();

    bench.wait(100).wait(34);
    bench.give([Input::Announcing(false)]).wait(34);
    assert_eq!(bench.take(), []);
}

#[test]
fn a_reply_that_never_comes_ends_with_the_error_sound() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Talk, heard()]).take();

    assert!(bench.wait(35).has(&Action::Sound(Sound::Error)));
    assert_eq!(bench.take_commands(), [abort(0)]);
}

#[test]
fn the_wait_for_a_reply_runs_only_from_the_end_of_our_own_call() {
    for so_far in [vec![heard()], vec![heard(), START, audio()]] {
        let mut bench = Bench::online(Listen::Button);
        bench.give([Input::Talk]).give(so_far);
        bench.give([CALL_STARTS]).take();

        bench.wait(100).wait(100).wait(34);
        bench.give([CALL_ENDS]).wait(34);
        assert_eq!(bench.take(), []);
        assert!(bench.wait(2).has(&Action::Sound(Sound::Error)));
    }
}

#[test]
fn a_failure_in_place_of_a_reply_ends_the_turn_at_once_with_the_error_sound() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask(), Input::Backend(BackendEvent::Failed)]);

    assert!(bench.has(&Action::Sound(Sound::Error)));
    assert_eq!(bench.state, State::Idle);
}

#[test]
fn a_failure_does_not_cut_off_a_request_or_a_reply() {
    for so_far in [vec![Input::Talk], vec![ask(), START, audio()]] {
        let mut bench = Bench::online(Listen::Button);
        bench.give(so_far).take();

        assert_eq!(
            bench.give([Input::Backend(BackendEvent::Failed)]).take(),
            []
        );
    }
}

#[test]
fn the_clouds_voice_reads_a_text_out_between_turns() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Say("hi".into()), START, audio(), END]);

    assert_eq!(bench.take_commands(), [BackendCommand::Speak("hi".into())]);
    assert!(bench.drain().has(&Action::ReadOutEnded(true)));
}

#[test]
fn a_text_goes_to_the_local_voice_if_it_is_too_long_or_a_turn_is_under_way() {
    for (before, text) in [(None, "more than twenty bytes"), (Some(Input::Talk), "hi")] {
        let mut bench = Bench::online(Listen::Button);
        bench.give(before).take();

        let actions = bench.give([Input::Say(text.into())]).take();
        assert_eq!(actions, [Action::ReadOutEnded(false)]);
    }
}

#[test]
fn a_text_that_the_cloud_does_not_read_out_goes_to_the_local_voice_with_no_error_sound() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([Input::Say("hi".into())]).wait(4);

    assert!(bench.has(&Action::ReadOutEnded(false)));
    assert!(!bench.has_sounded());
}

#[test]
fn a_reply_that_breaks_off_with_a_failure_ends_soon() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask(), START, audio(), Input::Backend(BackendEvent::Failed)]);
    assert_eq!(bench.state, State::Speaking);

    assert_eq!(bench.wait(3).state, State::Idle);
}
