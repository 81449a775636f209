//! What was stopped stays silent.

use super::*;

fn thinking(listen: Listen) -> Bench {
    let mut bench = Bench::online(listen);
    bench.give([Input::Talk]).speak(0..5).give([heard()]);
    bench
}

#[test]
fn stop_drops_the_reply_at_once_and_what_still_comes_of_it() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask(), START, audio()]).take();

    let idle = Action::Enter(State::Idle);
    let expected = [Action::Clear, Action::Command(abort(0)), idle];
    assert_eq!(bench.give([Input::Stop]).take(), expected);
    assert_eq!(bench.give([audio(), END]).take(), []);
}

#[test]
fn an_abort_says_how_much_was_played_and_leaves_out_the_time_behind_an_announcement() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask(), START]).give(vec![audio(); 100]).wait(1);
    bench.give([Input::Announcing(true)]).wait(3);
    bench.give([Input::Announcing(false)]).wait(1).take();

    assert_eq!(bench.give([Input::Stop]).take_commands(), [abort(2000)]);
}

#[test]
fn a_reply_that_starts_after_a_stop_is_aborted_again_and_not_played() {
    for listen in [Listen::Button, Listen::Always] {
        let mut bench = thinking(listen);
        bench.give([Input::Stop]).wait(20).take();

        bench.give([START, audio(), audio(), END]);
        assert!(!bench.has_played());
        assert_eq!(bench.take_commands(), [abort(0)]);
    }
}

#[test]
fn a_stop_before_the_transcript_also_holds() {
    for listen in [Listen::Button, Listen::Always] {
        let mut bench = Bench::online(listen);
        bench.give([Input::Talk]).speak(0..5).give([Input::Stop]);

        bench.wait(2).give([heard()]).wait(20);
        assert!(!bench.give([START, audio()]).has_played());
    }
}

#[test]
fn a_stop_outlasts_the_call_that_was_running() {
    let mut bench = thinking(Listen::Button);
    bench.give([CALL_STARTS, Input::Stop]).wait(100);

    bench.give([CALL_ENDS]).wait(5);
    assert!(!bench.give([START, audio()]).has_played());
}

#[test]
fn a_late_reply_does_not_cost_the_next_request() {
    let mut bench = thinking(Listen::Button);
    bench.give([Input::Talk]).speak(0..5);

    bench.give([START, audio(), END]);
    assert!(!bench.has_played());
    assert_eq!(bench.state, State::Listening);
}

#[test]
fn the_next_request_after_a_stop_gets_its_reply_whichever_of_start_and_transcript_is_first() {
    for opening in [[heard(), START], [START, heard()]] {
        for (listen, press) in [(Listen::Button, Some(Input::Talk)), (Listen::Always, None)] {
            let mut bench = thinking(listen);
            bench.give([Input::Stop]).give(press).speak(0..5);

            assert!(bench.give(opening.clone()).give([audio()]).has_played());
        }
    }
}

#[test]
fn a_question_after_a_stop_gets_its_reply() {
    let mut bench = thinking(Listen::Button);

    assert!(
        bench
            .give([Input::Stop, ask(), START, audio()])
            .has_played()
    );
}

#[test]
fn the_cloud_may_speak_unasked_again_a_while_after_a_stop() {
    let mut bench = thinking(Listen::Button);
    bench.give([Input::Stop]).wait(35);

    assert!(bench.give([START, audio()]).has_played());
}

#[test]
fn a_question_that_was_stopped_while_it_waited_is_never_sent() {
    let mut bench = Bench::offline(Listen::Button, false);

    assert_eq!(bench.give([ask(), Input::Stop, ONLINE]).take_commands(), []);
}

#[test]
fn the_reply_to_a_stopped_question_stays_silent_after_a_press() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask(), Input::Stop, Input::Talk]).take();

    assert!(!bench.give([START, audio(), END]).has_played());
}

#[test]
fn a_text_after_a_stop_is_left_to_the_local_voice() {
    let mut bench = Bench::online(Listen::Button);
    bench.give([ask(), Input::Stop]).take();

    assert_eq!(
        bench.give([Input::Say("b".into())]).take(),
        [Action::ReadOutEnded(false)]
    );
}
