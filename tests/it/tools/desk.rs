//! A kind of machine with tools of its own.

use quittance::{
    Attempt, Builder, Engine, Error, Json, Kind, NewCommand, Part, Pending, Result, Scope, ToolSpec, Tools,
    decide::Transact,
    machines::{Machine, Moment, Refusal, Step},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Submits what it is given, and keeps the notes that those commands leave.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Desk {
    notes: Vec<String>,
}

impl Desk {
    pub async fn submit(engine: &Engine, command: NewCommand) {
        engine.transact(Transact::new::<Self>(|scope| scope.submit(command))).await.unwrap();
    }

    /// Each as `command: text`.
    pub async fn notes(engine: &Engine) -> Vec<String> {
        let desk =
            engine.read(|store, owner| store.machine_state::<Self>(owner, store.find_machine::<Self>(owner, "desk")?));
        desk.await.unwrap().notes
    }
}

impl Machine for Desk {
    const KIND: &'static str = "desk";
    const VERSION: u32 = 1;

    type Event = String;
    type Effect = ();

    fn step(&self, note: &String, _: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let notes = self.notes.iter().chain([note]).cloned().collect();
        Ok(Step::Moved { next: Self { notes }, effects: Vec::new() })
    }

    fn state_name(&self) -> &str {
        "open"
    }

    fn cause(_: &String) -> &'static str {
        "note"
    }

    fn is_finished(&self) -> bool {
        false
    }
}

impl Kind for Desk {
    fn perform((): (), _: &mut Scope<'_, '_>) -> Result<()> {
        Ok(())
    }
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Note {
    text: String,
}

/// `note` stores its text. It then never returns for `hang`, and panics for `panic`. `echo` is listed only for a
/// command with that id.
pub struct DeskTools;

impl Part for DeskTools {
    fn add_to(&self, builder: Builder) -> Builder {
        builder.kind::<Desk>().tools::<Desk>(Self)
    }
}

impl Tools for DeskTools {
    fn list<'a>(&'a self, _: Engine, attempt: &'a Attempt) -> Pending<'a, Vec<ToolSpec>> {
        let echo = (attempt.command_id.as_str() == "echo").then(|| ToolSpec::new::<Note>("echo", "Says what it got."));
        Box::pin(async { Ok([ToolSpec::new::<Note>("note", "Leaves a note.")].into_iter().chain(echo).collect()) })
    }

    fn call<'a>(&'a self, engine: Engine, attempt: &'a Attempt, name: &'a str, arguments: Json) -> Pending<'a, Json> {
        Box::pin(async move {
            match name {
                "note" => note(engine, attempt, arguments).await,
                "echo" => Ok(format!(r#"[{},{}]"#, json!(engine.caller()), arguments.as_str()).parse().unwrap()),
                _ => Err(Error::not_found(format_args!("tool {name:?}"))),
            }
        })
    }
}

async fn note(engine: Engine, attempt: &Attempt, arguments: Json) -> Result<Json> {
    let Note { text } = arguments.decode().map_err(|error| Error::bad_request(error.to_string()))?;
    let (id, note) = (attempt.id, format!("{}: {text}", attempt.command_id));
    let store = Transact::new::<Desk>(move |scope| {
        scope.lookup().at_work(id)?;
        scope.send::<Desk>(scope.machine(), &note)
    });
    engine.transact(store).await?;
    match text.as_str() {
        "hang" => std::future::pending().await,
        "panic" => panic!("the tool has a bug"),
        _ => Ok(Json::encode(&json!({ "noted": text })).unwrap()),
    }
}
