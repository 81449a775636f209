//! Turns stereo into mono, also where the two channels would cancel each other.

use super::format::Stereo;

/// Below this correlation, the mean of two channels loses over 6 dB.
const OPPOSED: f32 = -0.5;
/// A channel with less than this share of the other's energy has nothing connected to it.
const UNCONNECTED: f32 = 1e-8;
/// Less energy than this is forgotten, before it decays into slow subnormal numbers.
const NEGLIGIBLE: f32 = 1e-20;
/// The most by which a channel's share changes in one sample, so that a change does not click.
const RAMP: f32 = 1.0 / 128.0;

/// Gives the mean of the channels, or the left one alone while the right is its opposite.
pub struct Downmix {
    /// How much of what it has learnt is kept from one block to the next.
    memory: f32,
    skips_unconnected_channel: bool,
    left_energy: f32,
    right_energy: f32,
    product: f32,
    is_opposed: bool,
    right_share: f32,
}

impl Downmix {
    /// For sounds, each of which may differ from the one before.
    pub fn for_sounds() -> Self {
        Self {
            memory: 0.8,
            skips_unconnected_channel: false,
            left_energy: 0.0,
            right_energy: 0.0,
            product: 0.0,
            is_opposed: false,
            right_share: 0.5,
        }
    }

    /// For a microphone, whose wiring stays as it is. Each change of mind would move the echo.
    pub fn for_microphone() -> Self {
        Self {
            memory: 0.998,
            skips_unconnected_channel: true,
            ..Self::for_sounds()
        }
    }

    /// Takes a block of some 20 ms.
    pub fn mix(&mut self, block: &[Stereo]) -> impl Iterator<Item = f32> {
        self.measure(block);
        let target = self.wanted_right_share();

        let share = &mut self.right_share;
        block.iter().map(move |&[left, right]| {
            if *share != target {
                *share += (target - *share).clamp(-RAMP, RAMP);
            }
            left + (right - left) * *share
        })
    }

    fn measure(&mut self, block: &[Stereo]) {
        let is_negligible = self.left_energy + self.right_energy < NEGLIGIBLE;
        let memory = if is_negligible { 0.0 } else { self.memory };

        let mut sums = [0.0; 3];
        for &[left, right] in block {
            sums[0] += left * left;
            sums[1] += right * right;
            sums[2] += left * right;
        }
        self.left_energy = self.left_energy * memory + sums[0];
        self.right_energy = self.right_energy * memory + sums[1];
        self.product = self.product * memory + sums[2];

        let mean_energy = (self.left_energy + self.right_energy) / 2.0;
        let limit = if self.is_opposed { 0.0 } else { OPPOSED };
        self.is_opposed = self.product < limit * mean_energy;
    }

    fn wanted_right_share(&self) -> f32 {
        let is_unconnected = |energy: f32, other: f32| {
            self.skips_unconnected_channel && energy < other * UNCONNECTED
        };

        if self.is_opposed || is_unconnected(self.right_energy, self.left_energy) {
            0.0
        } else if is_unconnected(self.left_energy, self.right_energy) {
            1.0
        } else {
            0.5
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The level that comes out of a block whose channels carry one wave at these levels.
    fn level_of(downmix: &mut Downmix, levels: Stereo) -> f32 {
        let block = [levels.map(|level| -level), levels].repeat(160);
        downmix.mix(&block).last().unwrap()
    }

    #[test]
    fn channels_that_agree_are_averaged() {
        assert_eq!(level_of(&mut Downmix::for_microphone(), [0.5, 0.25]), 0.375);
    }

    #[test]
    fn opposite_channels_do_not_cancel_even_in_their_first_block() {
        let mut downmix = Downmix::for_microphone();
        for _ in 0..500 {
            level_of(&mut downmix, [0.001, 0.001]);
        }
        assert_eq!(level_of(&mut downmix, [0.25, -0.25]), 0.25);
    }

    #[test]
    fn a_microphone_on_one_side_only_keeps_its_level() {
        for levels in [[0.5, 0.0], [0.0, 0.5]] {
            assert_eq!(level_of(&mut Downmix::for_microphone(), levels), 0.5);
        }
    }
}
