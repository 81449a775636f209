//! What the conversation remembers of the present turn, and of one that was cancelled.

use tokio::time::Instant;

use super::playout::Playout;

/// What lasts from one start of listening, or one question, to the next.
#[derive(Default)]
pub struct Turn {
    /// Whether a person began it. Only then is a failure worth a sound.
    pub is_requested: bool,
    /// Whether the cloud has acted on it. From then on it is never sent again.
    pub is_acknowledged: bool,
    /// Whether the cloud has sent a transcript of it.
    pub has_transcript: bool,
    /// Whether it was already sent again after a lost connection.
    pub was_resent: bool,
    pub question: Option<Question>,
    /// Whether the cloud was asked to read a text out, so that an `Action::ReadOutEnded` is owed.
    pub is_reading_out: bool,
    pub reply: ReplyState,
    pub playout: Playout,
    /// Whether the microphone opens again after the reply.
    pub has_follow_up: bool,
    pub deadline: Option<Instant>,
    /// The latest that `deadline` can be while listening, however long a voice goes on.
    pub listen_limit: Option<Instant>,
}

/// A typed question. It is kept after sending, in case the connection was dead.
pub struct Question {
    pub text: String,
    pub is_sent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReplyState {
    #[default]
    Absent,
    /// It has started, and more may come.
    Open,
    /// All of it has come, and the loudspeaker owes this mark.
    Draining(u64),
}

/// A turn that was stopped while the cloud still worked on it. A cloud can miss the abort and
/// reply all the same.
pub struct CancelledTurn {
    /// After this, a reply is no longer taken for this turn's.
    pub expires: Instant,
    /// Whether its transcript is still to come.
    pub awaits_transcript: bool,
    /// Whether it is still expected once somebody has begun another spoken turn.
    pub survives_next_talk: bool,
    /// Whether a reply has started that may be this turn's or the next one's. Some clouds start a
    /// reply before they send its transcript.
    pub has_unattributed_reply: bool,
}
