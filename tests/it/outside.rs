//! The README's program, as a crate outside the checkout that has Quittance as a git dependency.

use std::{fs, path::Path, process::Command};

use crate::{
    manual::blocks,
    support::{Cli, Scratch, assert_has},
};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const PLACEHOLDER: &str = "/path/to/quittance";
const PACKAGE: &str = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n";

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Makes `repository` afresh, with the checkout's files as they are now, committed or not.
fn commit_the_tree(repository: &Path) {
    fs::remove_dir_all(repository).ok();
    fs::create_dir_all(repository).unwrap();
    for args in ["init", "add --all", "-c user.name=test -c user.email=test commit --message tree"] {
        let mut git = Command::new("git");
        // A hook that runs the tests sets variables that name the checkout's own repository.
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(CHECKOUT);
        succeed(git.env("GIT_DIR", repository).env("GIT_WORK_TREE", CHECKOUT).args(args.split(' ')));
    }
}

#[test]
fn the_readmes_program_builds_from_a_git_dependency_and_acts_only_the_first_time() {
    let (readme, scratch) = (include_str!("../../README.md"), Scratch::new());
    // Kept between runs, so that other people's crates are built once.
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside");
    let (repository, target) = (kept.join("quittance.git"), kept.join("target"));
    commit_the_tree(&repository);

    let dependencies = blocks(readme, "toml")[0];
    assert_has(dependencies, PLACEHOLDER);
    scratch.write("Cargo.toml", PACKAGE.to_owned() + &dependencies.replace(PLACEHOLDER, repository.to_str().unwrap()));
    scratch.write("Cargo.lock", include_str!("../../Cargo.lock"));
    scratch.write("src/main.rs", blocks(readme, "rust")[0]);

    let cargo = |args: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(scratch.root()).env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_DEV_DEBUG", "false");
        succeed(cargo.args(args));
    };
    cargo(&["build"]);
    let shop = || Cli::new(&scratch, target.join("debug/shop")).exits(0);
    shop().prints("charging 4200 cents\nemailing a receipt for payment-1\npayment-1\n");
    shop().prints("payment-1\n");

    // Each commit is a new source to cargo, so these would pile up.
    let ours =
        ["shop", "quittance", "quittance-workflows", "quittance-engine", "quittance-store", "quittance-machines"];
    cargo(&[&["clean"][..], &ours.map(|name| ["--package", name]).concat()].concat());
}
