//! What deciding a device's features adds to start-up: `cargo bench -p ur-capabilities`.

use std::hint::black_box;
use std::time::Instant;

use ur_capabilities::{Error, FeatureSet, Recording, UserRules, rules};

const ROUNDS: u32 = 1000;

fn main() -> Result<(), Error> {
    for recording in Recording::all() {
        let Some(rules) = rules::for_backend(&recording.facts.backend) else { continue };
        let start = Instant::now();
        for _ in 0..ROUNDS {
            black_box(recording.resolve(&rules, &UserRules::default(), FeatureSet::ALL)?);
        }
        println!("{:>8.0?}  {}", start.elapsed() / ROUNDS, recording.facts.name);
    }
    Ok(())
}
