//! Chooses the format, the channels and the rate of a card.
//!
//! Many codecs have one clock for both directions, and the direction that opens first sets it.
//! So both directions choose alike, whichever comes first, and convert in software.

use std::time::Duration;

use alsa::pcm::{Access, HwParams};
use alsa::{Direction, PCM, ValueOr};

use super::sample::SampleFormat;
use crate::audio::format::{MIX_RATE, UPLINK_RATE};

/// Waking up costs more than the samples do, so the periods are as long as nobody can notice.
const PLAYBACK_PERIOD: Duration = Duration::from_millis(40);
/// A sound server may give at most 50 ms at a time. With a period of a whole packet, the packets
/// would then come in pairs, 100 ms apart.
const CAPTURE_PERIOD: Duration = Duration::from_millis(40);
/// Deep enough to ride out a busy CPU. It delays neither the first sound nor a stop.
const PLAYBACK_BUFFER: Duration = Duration::from_millis(200);
const CAPTURE_BUFFER: Duration = Duration::from_millis(500);

/// In the order of preference.
const RATES: [u32; 4] = [MIX_RATE, 44_100, 32_000, UPLINK_RATE];
/// A device that offers a lower rate is no card but a sound server, which converts any rate.
const LOWEST_CARD_RATE: u32 = 4000;

#[derive(Clone, Copy)]
pub struct Request {
    pub direction: Direction,
    /// Where the card has no such number, it gets the nearest.
    pub least_channels: u32,
    /// A rate to try before the usual ones.
    pub rate: Option<u32>,
}

/// What was agreed with the card.
#[derive(Clone, Copy)]
pub struct HardwareParams {
    pub format: SampleFormat,
    pub channels: usize,
    pub rate: u32,
    /// In frames, as is the buffer.
    pub period: usize,
    pub buffer: usize,
}

impl HardwareParams {
    pub fn frame_bytes(&self) -> usize {
        self.channels * self.format.bytes
    }
}

/// Sets the card up at the first rate that it takes.
///
/// A card may offer a rate and then refuse it, because its other direction runs at another.
pub fn negotiate(pcm: &PCM, request: Request) -> alsa::Result<HardwareParams> {
    let offer = offer_of(pcm)?;
    let is_server = offer.get_rate_min()? < LOWEST_CARD_RATE;
    let own_rate = (is_server && request.direction == Direction::Capture).then_some(UPLINK_RATE);

    let rates = request.rate.into_iter().chain(own_rate).chain(RATES);
    for rate in rates.filter(|&rate| offer.test_rate(rate).is_ok()) {
        if let Ok(setup) = set_up(pcm, request, rate) {
            return Ok(setup);
        }
    }
    set_up(pcm, request, MIX_RATE)
}

fn offer_of(pcm: &PCM) -> alsa::Result<HwParams<'_>> {
    let offer = HwParams::any(pcm)?;
    // Our resampler is better than the linear one of ALSA's plug layer.
    offer.set_rate_resample(false)?;
    offer.set_access(Access::RWInterleaved)?;
    Ok(offer)
}

/// Sets the card up at the rate that is nearest to `rate`.
fn set_up(pcm: &PCM, request: Request, rate: u32) -> alsa::Result<HardwareParams> {
    let offer = offer_of(pcm)?;
    let rate = offer.set_rate_near(rate, ValueOr::Nearest)?;

    let is_offered = |format: &SampleFormat| offer.test_format(format.alsa).is_ok();
    let format = SampleFormat::ALL.into_iter().find(is_offered);
    let format = format.unwrap_or(SampleFormat::ALL[0]);
    offer.set_format(format.alsa)?;

    let channels = (request.least_channels..=32).find(|&count| offer.test_channels(count).is_ok());
    let channels = offer.set_channels_near(channels.unwrap_or(request.least_channels))?;

    let (period_time, buffer_time) = match request.direction {
        Direction::Playback => (PLAYBACK_PERIOD, PLAYBACK_BUFFER),
        Direction::Capture => (CAPTURE_PERIOD, CAPTURE_BUFFER),
    };
    offer.set_period_time_near(period_time.as_micros() as u32, ValueOr::Nearest)?;
    offer.set_buffer_time_near(buffer_time.as_micros() as u32, ValueOr::Nearest)?;
    pcm.hw_params(&offer)?;

    let period = offer.get_period_size()?;
    set_thresholds(pcm, request.direction, period)?;
    Ok(HardwareParams {
        format,
        channels: channels as usize,
        rate,
        period: period as usize,
        buffer: offer.get_buffer_size()? as usize,
    })
}

fn set_thresholds(pcm: &PCM, direction: Direction, period: alsa::pcm::Frames) -> alsa::Result<()> {
    let software = pcm.sw_params_current()?;
    software.set_start_threshold(match direction {
        Direction::Playback => period / 2,
        Direction::Capture => 1,
    })?;
    software.set_avail_min(period)?;
    pcm.sw_params(&software)
}

/// The number of channels in each of ALSA's layers, from ours down to the hardware.
///
/// A layer such as `plug` gives any number of channels that is asked of it. Only the description
/// that libasound prints tells how many are behind it.
pub fn channels_by_layer(pcm: &PCM) -> Vec<usize> {
    let Ok(mut description) = alsa::Output::buffer_open() else {
        return Vec::new();
    };
    // Whatever it has printed by then is still true.
    let _ = pcm.dump(&mut description);

    let channels_in = |line: &str| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == "channels").then_some(value.trim().parse().ok()?)
    };
    description.buffer_string(|text| {
        let text = String::from_utf8_lossy(text);
        text.lines().filter_map(channels_in).collect()
    })
}
