//! Which files count as installed programs.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use super::Reach;
use crate::home;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /sys/devices/system/cpu";

/// What programs need in order to load, name users and times, resolve hosts and trust certificates.
const IN_ETC: &str = "alternatives ld.so.cache passwd group localtime timezone os-release mime.types fonts terminfo \
    resolv.conf hosts host.conf nsswitch.conf gai.conf services protocols ssl/certs ssl/cert.pem ssl/openssl.cnf \
    ca-certificates pki/ca-trust pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf crypto-policies";

/// Runtimes that keep a part of themselves in `/etc`, under a name with their version.
const RUNTIMES_IN_ETC: [&str; 3] = ["java", "python", "perl"];

/// What belongs to an installation beside its `bin`. The rest of that folder may hold logins, as `~/.cargo` does.
const BESIDE_BIN: &str =
    "bin lib lib64 libexec include pyvenv.cfg versions version installs plugins pyenv.d Cellar opt";

/// Where tools whose launchers are on PATH keep the programs themselves.
const IN_HOME: &str = ".rustup/toolchains .rustup/settings.toml .tool-versions .local/share/uv/python \
    .local/share/uv/tools .local/share/pipx/venvs .local/pipx/venvs";

/// A script's interpreter may be a script too, but not for ever.
const MAX_INTERPRETERS: usize = 4;

impl Reach {
    pub fn allow_system(&mut self) {
        self.allow_each(Path::new("/"), SYSTEM);
        self.allow_each(Path::new("/etc"), IN_ETC);
        for entry in std::fs::read_dir("/etc").into_iter().flatten().flatten() {
            if RUNTIMES_IN_ETC.iter().any(|name| entry.file_name().to_string_lossy().starts_with(name)) {
                self.allow(&entry.path());
            }
        }
    }

    /// The folders of a PATH, with their installations.
    pub fn allow_search_path(&mut self, search_path: &OsStr) {
        let is_for_programs = |folder: &PathBuf| !home().starts_with(folder) && !env::temp_dir().starts_with(folder);
        for folder in env::split_paths(search_path).filter(|folder| folder.is_absolute()).filter(is_for_programs) {
            if let Some(real) = self.allow(&folder) {
                self.allow_installation(&real);
            }
        }
        self.allow_each(&home(), IN_HOME);
    }

    /// A program as a command line names it, with its installation and its interpreter.
    pub fn allow_program(&mut self, name: &Path, search_path: &OsStr) {
        let mut name = name.to_owned();
        for _ in 0..MAX_INTERPRETERS {
            let is_bare = name.parent() == Some(Path::new(""));
            let folders = if is_bare { env::split_paths(search_path).collect() } else { vec![PathBuf::new()] };
            let mut files = folders.into_iter().map(|folder| self.workspace.join(folder).join(&name));
            let Some(file) = files.find(|file| file.is_file()) else { return };
            let Some(real) = self.allow(&file) else { return };
            // A Python environment is found by the link to its interpreter, and the interpreter by its real place.
            for folder in [file.parent(), real.parent()].into_iter().flatten() {
                self.allow_installation(folder);
            }
            let Some(interpreter) = interpreter_of(&real) else { return };
            name = interpreter;
        }
    }

    fn allow_installation(&mut self, folder: &Path) {
        if let Some(packages) = folder.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.allow(packages);
        } else if let Some(prefix) = folder.parent().filter(|prefix| *prefix != home() && prefix.parent().is_some())
            && ["bin", "sbin", "shims"].iter().any(|name| folder.ends_with(name))
        {
            self.allow_each(prefix, BESIDE_BIN);
        }
    }

    fn allow_each(&mut self, folder: &Path, names: &str) {
        for name in names.split_whitespace() {
            self.allow(&folder.join(name));
        }
    }
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let length = File::open(script).ok()?.read(&mut start).ok()?;
    let text = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    let mut words = text.lines().next()?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(PathBuf::from)
}
