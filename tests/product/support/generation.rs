//! Seeded `proptest` runners, so that every run generates the same inputs.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestCaseResult, TestRunner};

/// Each shrinking step calls a server, so shrinking is bounded in steps and in time.
const MAX_SHRINK_STEPS: u32 = 300;
const MAX_SHRINK_MILLISECONDS: u32 = 20_000;

fn create_runner(seed: u64, case_count: u64) -> TestRunner {
    TestRunner::new(ProptestConfig {
        cases: case_count.try_into().unwrap(),
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: MAX_SHRINK_STEPS,
        max_shrink_time: MAX_SHRINK_MILLISECONDS,
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

/// Checks `property` on `case_count` values of `strategy`, and panics with the shrunk value if it fails.
#[track_caller]
pub fn check_property<S: Strategy>(
    seed: u64,
    case_count: u64,
    strategy: S,
    property: impl FnMut(S::Value) -> TestCaseResult,
) {
    let property = std::cell::RefCell::new(property);
    if let Err(error) = create_runner(seed, case_count).run(&strategy, |value| property.borrow_mut()(value)) {
        panic!("seed {seed}: {error}");
    }
}

/// Draws values for fixtures, which are too expensive to shrink.
pub struct Sampler(TestRunner);

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self(create_runner(seed, 1))
    }

    pub fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.0).unwrap().current()
    }

    pub fn choose<T: Clone + Debug>(&mut self, options: &[T]) -> T {
        options[self.draw(0..options.len())].clone()
    }

    /// Returns true with a probability of 1 / `denominator`.
    pub fn draw_one_in(&mut self, denominator: u32) -> bool {
        self.draw(0..denominator) == 0
    }
}

/// Returns one of `options`, for a generator that `fastrand` drives.
pub fn choose_one<T: Copy>(rng: &mut fastrand::Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}
