//! A small HTTP server that shows a [`World`] as GitHub or as GitLab would.

pub mod github;
pub mod gitlab;
pub mod world;

use std::{
    collections::HashMap,
    io::Write,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, UNIX_EPOCH},
};

use reqwest::Url;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};
use world::World;

pub const TOKEN: &str = "token-for-tests";

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub url: Url,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn get(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).as_deref() == Some(value)
    }

    pub fn ends(&self, path: &str) -> bool {
        self.url.path().ends_with(path)
    }

    /// The requested page of `items`, and the number and address of the next.
    pub fn page(&self, items: Vec<Value>, usual: usize, most: usize) -> (Vec<Value>, Option<(usize, Url)>) {
        let number = |name, default| self.get(name).map_or(default, |value| value.parse().unwrap());
        let (size, page) = (number("per_page", usual).min(most), number("page", 1));
        let mut next = self.url.clone();
        let kept = self.url.query_pairs().filter(|(name, _)| name != "page");
        next.query_pairs_mut().clear().extend_pairs(kept).append_pair("page", &(page + 1).to_string());
        let next = (items.len() > page * size).then_some((page + 1, next));
        (items.into_iter().skip((page - 1) * size).take(size).collect(), next)
    }
}

pub struct Response {
    /// Zero drops the link instead.
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Response {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string() }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message}))
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn without(&mut self, name: &str) {
        self.headers.retain(|(key, _)| *key != name);
    }

    fn has(&self, name: &str, value: Option<&String>) -> bool {
        self.headers.iter().any(|(key, own)| *key == name && Some(own) == value)
    }
}

/// It runs once a request has been served, and may change the reply or the world.
type Hook = Box<dyn FnMut(&mut World, &Request, &mut Response) + Send>;
pub type Dialect = fn(&mut World, &Request) -> Response;

#[derive(Default)]
pub struct State {
    pub world: World,
    pub hook: Option<Hook>,
    pub log: Vec<(Request, u16)>,
}

pub struct Fake {
    pub url: String,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl Fake {
    pub async fn start(dialect: Dialect) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        // Years from this machine's clock, which must have no say.
        let world = World { now: 1_600_000_000_250, id: 77, name: "acme/app".into(), ..World::default() };
        let state = Arc::new(Mutex::new(State { world, ..State::default() }));
        let shared = state.clone();
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                serve(stream, dialect, &shared).await;
            }
        });
        Self { url, state, task }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub async fn stop(&mut self) {
        self.task.abort();
        let _ = (&mut self.task).await;
    }
}

pub fn http_date(ms: u64) -> String {
    httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(ms))
}

async fn serve(stream: TcpStream, dialect: Dialect, state: &Mutex<State>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
    }
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    let mut words = head.split(' ');
    let (method, url) = (words.next()?.into(), format!("http://{}{}", headers["host"], words.next()?).parse().ok()?);
    let request = Request { method, url, headers, body: serde_json::from_slice(&body).unwrap_or_default() };

    let Response { status, headers, body } = answer(request, dialect, &mut state.lock().unwrap());
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let reply = format!("HTTP/1.1 {status} \r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    stream.write_all((reply + &body).as_bytes().get(..).filter(|_| status != 0)?).await.ok()
}

fn answer(request: Request, dialect: Dialect, state: &mut State) -> Response {
    let date = http_date(state.world.now);
    let mut response = match request.headers.get("authorization") {
        Some(bearer) if *bearer == format!("Bearer {TOKEN}") => dialect(&mut state.world, &request),
        _ => Response::error(401, "Bad credentials"),
    };
    record(&request, &response);
    if let Some(hook) = &mut state.hook {
        hook(&mut state.world, &request, &mut response);
    }
    let asked = |name| request.headers.get(name);
    if response.has("etag", asked("if-none-match")) || response.has("last-modified", asked("if-modified-since")) {
        (response.status, response.body) = (304, String::new());
        response.without("link");
    }
    state.log.push((request, response.status));
    response.with("date", date)
}

/// For `check_github_fake.py`.
fn record(request: &Request, response: &Response) {
    let Some(path) = std::env::var_os("QUITTANCE_TEST_EXCHANGES") else { return };
    let exchange = json!([request.method, request.url.as_str(), request.body, response.status, response.body]);
    let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{exchange}\n").as_bytes()).unwrap();
}
