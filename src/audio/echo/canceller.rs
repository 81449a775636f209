//! Takes the loudspeaker's echo out of what the microphone hears.

use echo_canceller::{EchoCanceller, Played, Verdict};

use super::reference::ReferenceFrame;
use crate::audio::format::{FRAME, Frame};

/// How long a room rings after the loudspeaker has stopped, in frames.
const REVERB_FRAMES: usize = 25;

pub struct Cleaned {
    /// With the echo subtracted and nothing muted: best for a wake word.
    pub subtracted: Frame,
    /// Best for sending. A tone is still in it, for the mask to take out.
    pub voice: Frame,
    pub verdict: Verdict,
    /// Whether the speaker's own speech plays or still rings.
    pub has_speech: bool,
}

#[derive(Default)]
pub struct Canceller {
    echo: EchoCanceller,
    /// For how many more frames the room rings with speech of ours, and with music.
    speech_reverb: usize,
    music_reverb: usize,
}

/// These have large frames, and are not inlined so that only a speaker that uses them pays for that.
impl Canceller {
    #[inline(never)]
    pub fn boxed() -> Box<Self> {
        Box::default()
    }

    #[inline(never)]
    pub fn clean(&mut self, heard: &Frame, playing: Option<&ReferenceFrame>) -> Cleaned {
        if playing.is_some_and(|playing| playing.has_delay_changed) {
            self.echo.note_delay_change();
        }
        let content = playing.map(|playing| playing.content).unwrap_or_default();
        ring(&mut self.speech_reverb, content.has_speech);
        ring(&mut self.music_reverb, content.has_music);

        let played = Played {
            samples: playing.map_or(&[0.0; FRAME], |playing| &playing.samples),
            is_tone: content.has_tone && !content.has_speech && !content.has_music,
        };
        let cancelled = self.echo.process(heard, played);

        // Subtracting a tone would scatter what is missed of it beyond the mask's bands.
        let (voice, verdict) = if self.speech_reverb > 0 || self.music_reverb > 0 {
            (&cancelled.subtracted, cancelled.verdict)
        } else {
            (heard, Verdict::NoEcho)
        };
        Cleaned {
            voice: *voice,
            subtracted: cancelled.subtracted,
            verdict,
            has_speech: self.speech_reverb > 0,
        }
    }

    /// Says that the microphone is closed. What was learnt of the room is kept.
    #[inline(never)]
    pub fn forget_sound(&mut self) {
        self.echo.forget_played();
        self.speech_reverb = 0;
        self.music_reverb = 0;
    }
}

/// Moves a count of ringing frames on by one frame.
fn ring(frames: &mut usize, is_playing: bool) {
    *frames = if is_playing {
        REVERB_FRAMES
    } else {
        frames.saturating_sub(1)
    };
}
