//! Tells bubblewrap how to build the file tree that a confined program sees.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use crate::{
    confinement::{Access, Reach, Route},
    supervisor::Order,
};

/// Its own users, processes and shared memory, with the host's network.
const ISOLATION: [&str; 6] = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL"];

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    Host(Access),
    /// Empty, in memory, and gone with the command.
    Scratch,
    Devices,
    Processes,
}

/// Adds the order's own programs to `reach`, and holds the order to it. It blocks.
pub(super) fn confine(order: &mut Order, mut reach: Reach, may_write: bool, own_executable: &Path) {
    allow_programs(order, &mut reach, own_executable);
    let is_in_sight = |path: &Path| path.parent().is_some_and(|parent| reach.access(parent).is_some());
    let rules = reach.rules.iter().filter(|(path, access)| **access != Access::Hidden || is_in_sight(path));
    let mut mounts: BTreeMap<_, _> = rules.map(|(path, access)| (path.clone(), Mount::Host(*access))).collect();
    mounts.extend([("/dev".into(), Mount::Devices), ("/proc".into(), Mount::Processes)]);
    if may_write {
        // The home keeps its path, so that programs find there what is installed or listed.
        let home = order.env.get("HOME").map_or_else(crate::home, PathBuf::from);
        let home = Route::to(&home).unwrap_or(Route { real: home, links: Vec::new() });
        reach.links.extend(home.links);
        let is_free = |path: &PathBuf| path.is_absolute() && path.parent().is_some() && reach.access(path).is_none();
        for folder in [home.real, "/tmp".into(), "/dev/shm".into()].into_iter().filter(is_free) {
            mounts.entry(folder).or_insert(Mount::Scratch);
        }
        let has_tmp = mounts.get(Path::new("/tmp")) == Some(&Mount::Scratch);
        if !has_tmp {
            mounts.insert("/dev/shm".into(), Mount::Scratch);
        }
        order.env.entry("TMPDIR".into()).or_insert(if has_tmp { "/tmp" } else { "/dev/shm" }.into());
    }
    order.sandbox = Some(arguments(&mounts, &reach));
    order.cwd = reach.workspace.into();
}

fn allow_programs(order: &Order, reach: &mut Reach, own_executable: &Path) {
    let search_path = order.env.get("PATH").cloned().unwrap_or_default();
    reach.allow_system();
    reach.allow_search_path(&search_path);
    reach.allow(own_executable);
    let mut words = order.argv.iter().map(Path::new);
    for program in words.next().into_iter().chain([Path::new("quittance")]) {
        reach.allow_program(program, &search_path);
    }
    for word in words {
        let file = reach.workspace.join(word);
        if file.is_file() {
            reach.allow(&file);
        }
    }
}

fn arguments(mounts: &BTreeMap<PathBuf, Mount>, reach: &Reach) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = ISOLATION.map(Into::into).into();
    let mut add = |option: &str, paths: &[&Path]| {
        arguments.extend([OsStr::new(option)].into_iter().chain(paths.iter().map(AsRef::as_ref)).map(Into::into));
    };
    let mut read_only = vec![Path::new("/dev")];
    read_only.extend(Some(Path::new("/")).filter(|root| !mounts.contains_key(*root)));
    for (path, mount) in mounts {
        match mount {
            Mount::Host(Access::Read) => add("--ro-bind", &[path, path]),
            Mount::Host(Access::Write) => add("--bind", &[path, path]),
            Mount::Host(Access::Hidden) if path.is_dir() => {
                add("--tmpfs", &[path]);
                read_only.push(path);
            }
            Mount::Host(Access::Hidden) => add("--ro-bind", &[Path::new("/dev/null"), path]),
            Mount::Scratch => add("--tmpfs", &[path]),
            Mount::Devices => add("--dev", &[path]),
            Mount::Processes => add("--proc", &[path]),
        }
    }
    let is_missing =
        |link: &Path| matches!(link.ancestors().find_map(|path| mounts.get(path)), None | Some(Mount::Scratch));
    for (link, text) in reach.links.iter().filter(|(link, _)| is_missing(link)) {
        add("--symlink", &[text, link]);
    }
    read_only.into_iter().for_each(|path| add("--remount-ro", &[path]));
    arguments
}
