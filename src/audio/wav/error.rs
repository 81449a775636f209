//! Why a WAV file cannot be used.

use std::io;

use symphonia::core::errors::Error as SymphoniaError;

#[derive(Debug, thiserror::Error)]
pub enum WavError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not a WAV file")]
    NotWav,
    #[error("it ends before its audio begins")]
    Truncated,
    #[error("it does not state its format before its audio")]
    NoFormat,
    #[error("its encoding is not supported: save it as PCM")]
    UnsupportedEncoding,
    #[error("its rate of {0} Hz is not supported")]
    UnsupportedRate(u32),
    #[error("it has {0} channels, which is not supported")]
    UnsupportedChannels(u16),
    #[error("it is malformed: {0}")]
    Malformed(&'static str),
    #[error("it holds no audio")]
    Empty,
    #[error("it is longer than the limit of 10 minutes at 48 kHz")]
    TooLong,
    #[error("it has no channel {0}")]
    NoSuchChannel(usize),
}

impl WavError {
    /// What a failed read means before the audio has begun.
    pub(super) fn in_header(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Io(error),
        }
    }
}

impl From<SymphoniaError> for WavError {
    fn from(error: SymphoniaError) -> Self {
        match error {
            SymphoniaError::IoError(error) => Self::Io(error),
            SymphoniaError::DecodeError(reason) | SymphoniaError::LimitError(reason) => {
                Self::Malformed(reason)
            }
            _ => Self::UnsupportedEncoding,
        }
    }
}
