//! Two inputs share a fingerprint exactly when they are the same value. The bytes are JSON texts, parted by NULs.

#![no_main]

use std::hash::{DefaultHasher, Hash, Hasher};

use quittance_fuzz_targets::Tree;
use quittance_machines::{Fingerprint, Json};

libfuzzer_sys::fuzz_target!(|texts: &str| {
    let mut previous = None;
    for text in texts.split('\0').filter(|text| text.parse::<Json>().is_ok()) {
        let (tree, print) = (Tree::read(text), fingerprint("a", text));
        assert_eq!(tree.is_some(), print.is_some(), "only a flawed input has no fingerprint");
        let Some(tree) = tree else { continue };
        assert_eq!(print, fingerprint("a", &tree.respelled()), "spelling must not count");
        assert_ne!(print, fingerprint("b", text), "the runtime must count");

        let (mut near, mut hasher) = (tree.clone(), DefaultHasher::new());
        text.hash(&mut hasher);
        near.nudge(hasher.finish());
        assert_eq!(tree == near, print == fingerprint("a", &near.respelled()), "against {near:?}");
        if let Some((other, other_print)) = previous.replace((tree.clone(), print)) {
            assert_eq!(tree == other, print == other_print, "against {other:?}");
        }
    }
});

fn fingerprint(runtime: &str, text: &str) -> Option<Fingerprint> {
    Fingerprint::of(&runtime.into(), &text.parse().unwrap()).ok()
}
