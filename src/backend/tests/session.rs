//! A connection's deadlines, and what its end means.

use super::*;
use crate::conversation::Disconnect;

async fn assert_times_out_after(wire: &mut Wire, milliseconds: u64) {
    wire.wait(milliseconds - 1).await;
    assert_eq!(wire.fault, None);

    wire.wait(1).await;
    assert_eq!(wire.fault.as_ref().unwrap().kind, FaultKind::Timeout);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_sends_no_hello_is_left_after_ten_seconds() {
    assert_times_out_after(&mut Wire::xiaozhi(CORE).await, 10_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_is_left_after_three_heartbeats() {
    assert_times_out_after(&mut Wire::xiaozhi_online().await, 45_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_is_noticed_sooner_when_somebody_speaks() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.session.receive_pong(Instant::now());

    wire.command(BackendCommand::StartListening).await;
    assert_times_out_after(&mut wire, 5000).await;
}

#[tokio::test(start_paused = true)]
async fn what_a_server_says_in_place_of_its_hello_is_the_fault() {
    for closes in [false, true] {
        let mut wire = Wire::xiaozhi(CORE).await;
        wire.give(json!({ "type": "stt", "text": "Enter 042917." }))
            .await;
        wire.give(json!({ "type": "tts", "state": "start" })).await;
        assert_eq!(wire.take_events(), [BackendEvent::RefusalStart]);

        if closes {
            wire.give_close(1000, "").await;
        }
        wire.wait(10_000).await;
        let fault = wire.fault.unwrap();
        assert_eq!(fault.kind, FaultKind::Rejected);
        assert!(fault.message.contains("Enter 042917.") && !fault.message.contains("token"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_spoken_refusal_is_heard_to_its_end_but_not_for_ever() {
    let mut wire = Wire::xiaozhi(CORE).await;
    let start = Instant::now();
    while wire.fault.is_none() {
        wire.give_binary(&[0x58]).await;
        wire.wait(1000).await;
    }

    assert_eq!(start.elapsed(), Duration::from_secs(30));
}

#[tokio::test]
async fn only_a_normal_close_counts_as_finished() {
    let cases = [
        (1000, Disconnect::Finished),
        (1001, Disconnect::GoingAway),
        (1011, Disconnect::Lost),
    ];

    for (code, disconnect) in cases {
        let mut wire = Wire::xiaozhi_online().await;
        let fault = wire.give_close(code, "").await;
        assert_eq!(
            wire.session.ending(fault, Instant::now()).disconnect,
            disconnect
        );
    }
}

#[tokio::test]
async fn the_reason_of_a_close_becomes_a_notice() {
    for code in [1000, 4001] {
        let mut wire = Wire::xiaozhi_online().await;
        wire.give_close(code, "quota used up").await;
        assert!(wire.notices[0].contains("quota used up"));
    }
}
