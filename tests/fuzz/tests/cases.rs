//! Every target on its kept cases, and on seeded mutations of them.

use std::fs;
use std::path::Path;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

fn exercise(name: &str, target: fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|case| case.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    for path in paths {
        println!("{path:?}");
        let (mut bytes, mut rng) = (fs::read(path).unwrap(), SmallRng::seed_from_u64(1));
        for _ in 0..10 {
            target(&bytes);
            let place = rng.random_range(..bytes.len());
            bytes[place] = rng.random();
        }
    }
}

macro_rules! targets {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            exercise(stringify!($name), hfi1_fuzz::$name);
        }
    )*};
}

targets!(codec, registers, packets, recordings, trace_text);
