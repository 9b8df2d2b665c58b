//! Independent random streams, so that a result depends on what is drawn and never on which thread drew it.

use rand::SeedableRng;

pub type Stream = rand_chacha::ChaCha8Rng;

/// The stream for item `number` (a resample, a chain) of the task `purpose` (a term, a stage).
pub fn stream(seed: u64, purpose: u64, number: u64) -> Stream {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&purpose.to_le_bytes());
    let mut stream = Stream::from_seed(key);
    stream.set_stream(number);
    stream
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::Rng;

    #[test]
    fn each_coordinate_selects_its_own_stream() {
        let first = |seed, purpose, number| stream(seed, purpose, number).next_u64();
        assert_eq!(first(1, 2, 3), first(1, 2, 3));
        for other in [first(2, 2, 3), first(1, 3, 3), first(1, 2, 4), first(2, 1, 3)] {
            assert_ne!(first(1, 2, 3), other);
        }
    }
}
