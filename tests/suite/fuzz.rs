//! Quick, seeded runs of the fuzz targets.

use crate::support::*;
use crate::yaml::{awkward_text, odd_inputs};

#[path = "../../fuzz/checks.rs"]
mod checks;

fn mutated(random: &mut fastrand::Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = seeds[random.usize(..seeds.len())].clone();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..6));
        let other = &seeds[random.usize(..seeds.len())];
        let pieces = [
            awkward_text(random).into_bytes(),
            vec![random.u8(..)],
            other[random.usize(..=other.len())..].to_vec(),
        ];
        bytes.splice(start..end, pieces[random.usize(..pieces.len())].clone());
    }
    bytes
}

#[test]
fn the_yaml_layer_survives_mutated_input() {
    let (mut random, seeds) = (
        fastrand::Rng::with_seed(5),
        odd_inputs()
            .into_iter()
            .map(|(_, bytes)| bytes)
            .collect::<Vec<_>>(),
    );
    (0..20_000).for_each(|_| checks::yaml(&mutated(&mut random, &seeds)));
}

#[test]
fn the_pipeline_survives_mutated_manifests() {
    let files = [
        "all-systems/olm.yaml",
        "all-systems/kots.yaml",
        "all-systems/kubermatic.yaml",
        "all-systems/che.yaml",
        "plain/rbac.yaml",
    ];
    let (mut random, seeds) = (
        fastrand::Rng::with_seed(6),
        files.map(|file| fixture(file).into_bytes()),
    );
    (0..1000).for_each(|_| checks::manifests(&mutated(&mut random, &seeds)));
}

#[test]
fn version_ranges_survive_mutated_input() {
    let seeds = [
        ">=1.2.3-rc.1 <2.0.0 || 3.x\n1.5.0",
        "~1.2, != 1.2.4\n1.2.4+b",
        "^0.0.18446744073709551615\n0.0.1",
    ]
    .map(|seed| seed.as_bytes().to_vec());
    let mut random = fastrand::Rng::with_seed(7);
    (0..50_000).for_each(|_| checks::ranges(&mutated(&mut random, &seeds)));
}
