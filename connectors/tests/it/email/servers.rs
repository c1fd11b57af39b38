//! A real Dovecot and a real SMTP server, on loopback, with a certificate authority of their own.
//!
//! It needs only `tempfile`, so that other crates' tests and the benchmark can include it by path.

#![allow(dead_code, reason = "each crate that includes it uses a part")]

use std::{
    fs,
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use tempfile::TempDir;

/// Every user's, on both servers.
pub const PASSWORD: &str = "correct-horse";

/// An authority, and the certificate that it gave to 127.0.0.1.
pub struct Certificates {
    pub ca_pem: String,
    pub cert_pem: String,
    pub key_pem: String,
}

impl Certificates {
    pub fn generate() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let issue = |options: &str| {
            let common = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
            run(Command::new("openssl").current_dir(&folder).args(common.split(' ')).args(options.split(' ')))
        };
        issue("-subj /CN=authority -keyout ca.key -out ca");
        issue(concat!(
            "-subj /CN=mail -keyout key -out cert -CA ca -CAkey ca.key ",
            "-addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        ));
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        Self { ca_pem: read("ca"), cert_pem: read("cert"), key_pem: read("key") }
    }

    /// A folder with a short path, as sockets need, that holds `cert` and `key`.
    fn folder(&self) -> TempDir {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        fs::write(folder.path().join("cert"), &self.cert_pem).unwrap();
        fs::write(folder.path().join("key"), &self.key_pem).unwrap();
        folder
    }
}

/// It takes any user name.
pub struct Dovecot {
    pub tls_port: u16,
    pub starttls_port: u16,
    process: Child,
    owner: (u32, u32),
    delivered: AtomicU64,
    folder: TempDir,
}

impl Dovecot {
    pub fn start(certificates: &Certificates) -> Self {
        Self::start_with(certificates, PASSWORD, "")
    }

    /// `settings` are more lines for its configuration.
    pub fn start_with(certificates: &Certificates, password: &str, settings: &str) -> Self {
        // Another program may take a free port before Dovecot does.
        (0..5).find_map(|_| Self::try_start(certificates, password, settings)).expect("Dovecot does not start")
    }

    fn try_start(certificates: &Certificates, password: &str, settings: &str) -> Option<Self> {
        // Dovecot keeps no mail for root.
        let me = run(Command::new("id").arg("-un"));
        let user = if me == "root" { "nobody" } else { &me };
        let [uid, gid, group] = ["-u", "-g", "-gn"].map(|option| run(Command::new("id").args([option, user])));
        let owner = (uid.parse().unwrap(), gid.parse().unwrap());
        let [tls_port, starttls_port] = free_ports();
        let folder = certificates.folder();
        let home = folder.path().display();
        let config = format!(
            "protocols = imap\nlisten = 127.0.0.1\n\
             base_dir = {home}/run\nstate_dir = {home}/state\nlog_path = {home}/log\n\
             ssl_cert = <{home}/cert\nssl_key = <{home}/key\n\
             default_login_user = {user}\ndefault_internal_user = {user}\ndefault_internal_group = {group}\n\
             first_valid_uid = {uid}\nmail_location = maildir:~/mail\nmail_fsync = never\nauth_failure_delay = 0\n\
             passdb {{\n driver = passwd-file\n args = username_format=all {home}/passwords\n}}\n\
             userdb {{\n driver = static\n args = uid={uid} gid={gid} home={home}/users/%u allow_all_users=yes\n}}\n\
             service anvil {{\n chroot =\n unix_listener anvil-auth-penalty {{\n mode = 0\n}}\n}}\n\
             service imap-login {{\n chroot =\n service_count = 0\n\
             inet_listener imaps {{\n port = {tls_port}\n}}\n inet_listener imap {{\n port = {starttls_port}\n}}\n}}\n\
             {settings}\n"
        );
        fs::write(folder.path().join("config"), config).unwrap();
        fs::write(folder.path().join("passwords"), format!("all:{{PLAIN}}{password}\n")).unwrap();
        chown(&folder, Some(owner.0), Some(owner.1)).unwrap();
        let mut command = Command::new("/usr/sbin/dovecot");
        command.arg("-F").arg("-c").arg(folder.path().join("config")).uid(owner.0).gid(owner.1);
        let process = command.spawn().expect("scripts/test installs Dovecot");
        let mut dovecot = Self { tls_port, starttls_port, process, owner, delivered: AtomicU64::new(0), folder };
        until(|| dovecot.process.try_wait().unwrap().is_some() || dovecot.log().contains("starting up"));
        TcpStream::connect(("127.0.0.1", tls_port)).ok()?;
        dovecot.process.try_wait().unwrap().is_none().then_some(dovecot)
    }

    /// Puts a mail into a user's inbox, as a delivery agent would, and returns its file.
    pub fn deliver(&self, user: &str, mail: impl AsRef<[u8]>) -> PathBuf {
        self.deliver_at(user, "", SystemTime::now(), mail)
    }

    /// `folder` is the name of a Maildir, such as `.Archive`, or empty for the inbox.
    pub fn deliver_at(&self, user: &str, folder: &str, at: SystemTime, mail: impl AsRef<[u8]>) -> PathBuf {
        let maildir = self.folder.path().join("users").join(user).join("mail").join(folder);
        if !maildir.join("new").exists() {
            self.admin(&["mailbox", "status", "-u", user, "messages", "INBOX"]);
        }
        // Dovecot numbers new mails in the order of their names.
        let name = format!("{}.test", 1_000_000_000 + self.delivered.fetch_add(1, Ordering::Relaxed));
        let [unfinished, delivered] = ["tmp", "new"].map(|stage| maildir.join(stage).join(&name));
        fs::write(&unfinished, mail).unwrap();
        fs::File::open(&unfinished).unwrap().set_modified(at).unwrap();
        chown(&unfinished, Some(self.owner.0), Some(self.owner.1)).unwrap();
        fs::rename(unfinished, &delivered).unwrap();
        delivered
    }

    /// Runs `doveadm`, and returns what it prints.
    pub fn admin(&self, arguments: &[&str]) -> String {
        run(self.doveadm().args(arguments))
    }

    fn doveadm(&self) -> Command {
        let mut command = Command::new("doveadm");
        command.arg("-c").arg(self.folder.path().join("config")).uid(self.owner.0).gid(self.owner.1);
        command.current_dir(&self.folder);
        command
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

impl Drop for Dovecot {
    fn drop(&mut self) {
        if self.process.try_wait().is_ok_and(|ended| ended.is_none()) {
            _ = self.doveadm().arg("stop").output();
            _ = self.process.kill();
            _ = self.process.wait();
        }
    }
}

/// aiosmtpd. It wants TLS and a login, and misbehaves for the addresses that `smtp_server.py` names.
pub struct Smtp {
    pub tls_port: u16,
    pub starttls_port: u16,
    /// Offers no encryption, and would take a login all the same.
    pub clear_port: u16,
    process: Child,
    folder: TempDir,
}

/// A mail that the server took, as Python's own parser reads it.
#[derive(Debug)]
pub struct Received {
    pub recipients: Vec<String>,
    /// Decoded, one a line.
    pub headers: String,
    pub text: String,
}

impl Smtp {
    pub fn start(certificates: &Certificates) -> Self {
        let folder = certificates.folder();
        // Debian's own Python is the one that has Debian's packages.
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-I", "-c", include_str!("smtp_server.py"), PASSWORD]).current_dir(&folder);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut ports = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut port = || ports.next().expect("scripts/test installs aiosmtpd").unwrap().parse().unwrap();
        Self { tls_port: port(), starttls_port: port(), clear_port: port(), process, folder }
    }

    pub fn received(&self) -> Vec<Received> {
        let files = (0..).map_while(|number| fs::read_to_string(self.path(format!("mail-{number}"))).ok());
        let parse = |file: String| {
            let [recipients, headers, text] = file.splitn(3, "\n\n").collect::<Vec<_>>()[..] else { panic!("{file}") };
            let recipients = recipients.lines().map(String::from).collect();
            Received { recipients, headers: headers.into(), text: text.into() }
        };
        files.map(parse).collect()
    }

    /// Unlike [`Self::received`], it may be asked while a mail is being stored.
    pub fn has_taken(&self, count: usize) -> bool {
        self.path(format!("mail-{}", count - 1)).exists()
    }

    /// Whether anyone has sent it a password, right or wrong.
    pub fn saw_a_password(&self) -> bool {
        self.path("login").exists()
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Smtp {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub fn until(mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < Duration::from_secs(60), "waited a minute in vain");
        sleep(Duration::from_millis(20));
    }
}

fn free_ports() -> [u16; 2] {
    [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|held| held.local_addr().unwrap().port())
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}
