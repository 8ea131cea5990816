//! The model's random numbers. A recording keeps only their seed, so the numbers of a seed must never change.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// xoshiro256++, seeded through SplitMix64. The mappings to ranges are here because `rand` may change its own.
pub(crate) struct Random(Xoshiro256PlusPlus);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub(crate) fn next_u32(&mut self) -> u32 {
        (self.0.next_u64() >> 32) as u32
    }

    /// Gives true with `probability`, from 0 to 1. A probability of 1 draws no number.
    pub(crate) fn happens(&mut self, probability: f64) -> bool {
        const OUTCOMES: f64 = (1_u128 << 64) as f64;
        probability >= 1.0 || self.0.next_u64() < (probability * OUTCOMES) as u64
    }

    /// A number from 0 to `max`, by Canon's method: a random fraction times the number of choices.
    pub(crate) fn up_to(&mut self, max: u64) -> u64 {
        let choices = u128::from(max) + 1;
        let mut product = u128::from(self.0.next_u64()) * choices;
        // Another 64 bits of the fraction are drawn only if they could carry into the result.
        if u128::from(product as u64) + choices > 1 << 64 {
            product += (u128::from(self.0.next_u64()) * choices) >> 64;
        }
        (product >> 64) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_numbers_that_stored_recordings_rely_on() {
        let mut random = Random::new(5);
        assert_eq!([(); 2].map(|()| random.next_u32()), [1254228682, 2626112286]);
        assert_eq!(
            [0.5, 0.5, 1.0, 0.5, 0.0, 0.5, 0.9, 0.1].map(|probability| random.happens(probability)),
            [true, true, true, false, false, true, true, false]
        );
        assert_eq!([0, 90_000, 90_000].map(|max| random.up_to(max)), [0, 81592, 79945]);
        // So wide a range often takes a second draw.
        assert_eq!(
            [(); 4].map(|()| random.up_to(3 << 62)),
            [12907500293250901899, 6070447638170478189, 13578465836835856009, 9165106339373246516]
        );
    }
}
