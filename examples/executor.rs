//! A small executor: it embeds the runtime, has a state machine of its own, and serves JSON-RPC from its own process.
//!
//! ```sh
//! cargo run --example executor -- v2 'sleep 10' 'echo deployed'
//! cargo run -- --data-dir quittance-data questions   # in another terminal; it shows how to answer
//! ```
//!
//! Kill it at any point and start it again: a build that was running is found, and an open question is still open.

use std::{env, error::Error, time::Duration};

use quittance::{
    CommandState, Context, Engine, Event, Json, ProcessInput, ProcessRunner, Question, Refusal, StateMachine,
    rpc::Server,
};
use serde::{Deserialize, Serialize};

const DATA: &str = "quittance-data";
const TIME_TO_APPROVE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Release {
    Building { build: ProcessInput, deploy: ProcessInput },
    AwaitingApproval { deploy: ProcessInput },
    Deploying,
    Deployed,
    Dropped,
}

impl StateMachine for Release {
    const KIND: &'static str = "release";
    type Message = ();

    fn on(&mut self, event: &Event<()>, context: &mut Context) -> Result<(), Refusal> {
        match (&*self, event) {
            (Self::Building { build, .. }, Event::Started) => context.submit("build", ProcessRunner::RUNTIME, build),
            (Self::Building { deploy, .. }, Event::Outcome(built)) if built.state == CommandState::Settled => {
                context.ask(Question::new("approve", format!("Deploy {}?", context.id())).options(["yes", "no"]));
                context.set_timer("expiry", TIME_TO_APPROVE);
                *self = Self::AwaitingApproval { deploy: deploy.clone() };
            }
            (Self::AwaitingApproval { deploy }, Event::Answered { value, .. }) if is_yes(value) => {
                context.cancel_timer("expiry");
                context.submit("deploy", ProcessRunner::RUNTIME, deploy);
                *self = Self::Deploying;
            }
            (Self::Deploying, Event::Outcome(deployed)) if deployed.state == CommandState::Settled => {
                *self = Self::Deployed;
            }
            // Evidence or the owner moves this on, with another outcome.
            (_, Event::Outcome(unknown)) if unknown.state == CommandState::RecoveryRequired => {}
            (_, Event::Outcome(_) | Event::Answered { .. } | Event::Withdrawn { .. } | Event::Timer(_)) => {
                *self = Self::Dropped;
            }
            _ => return Err(event.unexpected(self)),
        }
        Ok(())
    }

    fn is_finished(&self) -> bool {
        matches!(self, Self::Deployed | Self::Dropped)
    }
}

fn is_yes(answer: &Json) -> bool {
    answer.decode::<String>().is_ok_and(|answer| answer == "yes")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let runner = ProcessRunner::new(DATA, quittance::supervise());
    let args: Vec<_> = env::args().skip(1).collect();
    let [version, build, deploy] = args.as_slice() else { return Err("usage: executor VERSION BUILD DEPLOY".into()) };
    let engine = Engine::builder().runner(ProcessRunner::RUNTIME, runner).machine::<Release>().open(DATA).await?;

    let server = Server::start(engine.clone(), ([127, 0, 0, 1], 0).into()).await?;
    let _published = server.publish(DATA)?;
    println!("serving at {}", server.endpoint().url);

    let cwd = env::current_dir()?.to_str().map(String::from);
    let script = |text: &str| ProcessInput { cwd: cwd.clone(), ..ProcessInput::new(["sh", "-c", text]) };
    let release = engine.instance::<Release>(version);
    release.start(Release::Building { build: script(build), deploy: script(deploy) }).await?;
    println!("{version} is {}", release.until(Release::is_finished).await?.state_name());
    Ok(engine.stopped().await?)
}
