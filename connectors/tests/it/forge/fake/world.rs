//! What the fakes serve: one repository, and a clock that moves only when told to.

use quittance_engine::Timestamp;

pub const OWNER: Person = (1, "owner");
pub const ANN: Person = (2, "ann");

pub type Person = (u64, &'static str);

#[derive(Clone, PartialEq)]
pub enum Deed {
    Comment(String),
    InternalComment(String),
    LineComment(String),
    Approve,
    Describe(String),
    Retitle(String),
    Push(String),
    Close,
    Reopen,
    Merge,
    Label,
}

pub struct Record {
    pub id: u64,
    pub by: Person,
    pub deed: Deed,
    pub created: u64,
    pub updated: u64,
}

pub struct Thread {
    pub number: u64,
    pub title: String,
    pub body: String,
    /// Only a change request has one.
    pub head: Option<String>,
    pub state: &'static str,
    pub created: u64,
    pub updated: u64,
    pub records: Vec<Record>,
}

pub struct Check {
    pub id: u64,
    pub sha: String,
    pub failed: bool,
    /// On GitHub, whether it is a commit status and not a check run.
    pub status: bool,
    pub at: u64,
}

pub struct Notice {
    pub number: u64,
    pub at: u64,
    pub done: bool,
}

#[derive(Default)]
pub struct World {
    /// In milliseconds.
    pub now: u64,
    pub id: u64,
    pub name: String,
    pub former_name: Option<String>,
    pub threads: Vec<Thread>,
    pub checks: Vec<Check>,
    pub inbox: Vec<Notice>,
    /// GitLab moves `updated_at` for a comment only once a minute.
    pub throttled: bool,
    pub last_id: u64,
}

pub fn sha(seed: u64) -> String {
    format!("{seed:040x}")
}

pub fn iso(ms: u64) -> String {
    Timestamp::from_unix_ms(ms).to_string()
}

pub fn parse(time: &str) -> u64 {
    time.parse::<Timestamp>().unwrap().unix_ms()
}

impl World {
    pub fn pass(&mut self, seconds: u64) {
        self.now += seconds * 1000;
    }

    pub fn issue(&mut self) -> u64 {
        self.open(None)
    }

    /// Its head is `sha(number)`.
    pub fn change(&mut self) -> u64 {
        self.open(Some(sha(self.next_number())))
    }

    fn next_number(&self) -> u64 {
        self.threads.last().map_or(1, |thread| thread.number + 1)
    }

    fn open(&mut self, head: Option<String>) -> u64 {
        let (number, created) = (self.next_number(), self.now);
        let (title, body) = (format!("Thread {number}"), "As first written".into());
        self.threads.push(Thread {
            number,
            title,
            body,
            head,
            state: "open",
            created,
            updated: created,
            records: vec![],
        });
        number
    }

    pub fn thread(&mut self, number: u64) -> &mut Thread {
        self.threads.iter_mut().find(|thread| thread.number == number).unwrap()
    }

    pub fn act(&mut self, number: u64, by: Person, deed: Deed) -> u64 {
        self.last_id += 1;
        let (id, now, throttled) = (self.last_id, self.now, self.throttled);
        let thread = self.thread(number);
        match &deed {
            Deed::Describe(body) => thread.body = body.clone(),
            Deed::Retitle(title) => thread.title = title.clone(),
            Deed::Push(sha) => thread.head = Some(sha.clone()),
            Deed::Close => thread.state = "closed",
            Deed::Reopen => thread.state = "open",
            Deed::Merge => thread.state = "merged",
            _ => {}
        }
        if !(throttled && matches!(deed, Deed::Comment(_)) && now <= thread.updated + 60_000) {
            thread.updated = now;
        }
        thread.records.push(Record { id, by, deed, created: now, updated: now });
        id
    }

    pub fn say(&mut self, number: u64, text: &str) -> u64 {
        self.act(number, ANN, Deed::Comment(text.into()))
    }

    pub fn reword(&mut self, number: u64, id: u64, text: &str) {
        let (now, thread) = (self.now, self.thread(number));
        let record = thread.records.iter_mut().find(|record| record.id == id).unwrap();
        (record.deed, record.updated, thread.updated) = (Deed::Comment(text.into()), now, now);
    }

    pub fn check(&mut self, number: u64, failed: bool) -> &mut Check {
        self.last_id += 1;
        let sha = self.thread(number).head.clone().unwrap();
        self.checks.push(Check { id: self.last_id, sha, failed, status: false, at: self.now });
        self.checks.last_mut().unwrap()
    }

    pub fn notify(&mut self, number: u64) {
        self.inbox.push(Notice { number, at: self.now, done: false });
    }

    pub fn rename(&mut self, name: &str) {
        self.former_name = Some(std::mem::replace(&mut self.name, name.into()));
    }
}
