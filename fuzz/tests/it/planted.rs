//! The patches in `planted/`. `planted/run` shows that they are caught; this only keeps them from going stale.

use std::{fs, path::Path, process::Command};

#[test]
fn every_planted_bug_still_applies_in_exactly_one_place() {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = crate_folder.parent().unwrap();
    let files = fs::read_dir(crate_folder.join("planted")).unwrap().map(|entry| entry.unwrap().path());
    let patches: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "patch")).collect();
    assert!(patches.len() >= 12);
    for path in patches {
        let mut git = Command::new("git");
        let check = git.args(["apply", "--check", "--unidiff-zero"]).arg(&path).current_dir(root).output().unwrap();
        assert!(check.status.success(), "{}: {}", path.display(), String::from_utf8_lossy(&check.stderr));

        // git takes the nearest match, which after other edits may be the wrong one.
        let patch = fs::read_to_string(&path).unwrap();
        let file = patch.lines().find_map(|line| line.strip_prefix("+++ b/")).unwrap();
        let hunk = patch.lines().skip_while(|line| !line.starts_with("@@"));
        let old: Vec<_> = hunk.filter_map(|line| line.strip_prefix([' ', '-'])).collect();
        let source = fs::read_to_string(root.join(file)).unwrap();
        let places = source.lines().collect::<Vec<_>>().windows(old.len()).filter(|lines| *lines == old).count();
        assert_eq!(places, 1, "{}", path.display());
    }
}
