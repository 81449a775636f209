//! What a back end does to the speaker itself, without a tool. Policy and audit apply all the same.

/// One such action. Its risk is `write`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuiltIn {
    PlayMedia,
    PauseMedia,
    ResumeMedia,
    StopMedia,
    SetVolume,
    MuteMicrophone,
    ChooseWakeWords,
    TuneMicrophone,
}

impl BuiltIn {
    pub const ALL: [Self; 8] = [
        Self::PlayMedia,
        Self::PauseMedia,
        Self::ResumeMedia,
        Self::StopMedia,
        Self::SetVolume,
        Self::MuteMicrophone,
        Self::ChooseWakeWords,
        Self::TuneMicrophone,
    ];

    /// Its name in a caller's `allow`, and in the audit.
    pub fn name(self) -> &'static str {
        match self {
            Self::PlayMedia => "builtin.media.play",
            Self::PauseMedia => "builtin.media.pause",
            Self::ResumeMedia => "builtin.media.resume",
            Self::StopMedia => "builtin.media.stop",
            Self::SetVolume => "builtin.set_volume",
            Self::MuteMicrophone => "builtin.mute_microphone",
            Self::ChooseWakeWords => "builtin.choose_wake_words",
            Self::TuneMicrophone => "builtin.tune_microphone",
        }
    }
}
