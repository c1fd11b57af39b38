//! A command that starts a turn.

use quittance_engine::{Attempt, Binding, Evidence, Execution, Launch};

use super::{
    CodexInput, CodexResult, CodexRunner,
    connection::Connection,
    evidence::message_id,
    models::{self, Choice},
    oversight,
    permissions::{self, Confined},
    protocol::{
        calls::{
            ApplicationContext, Context, Joined, LeaveThread, NameThread, ReadConfig, RevertThread, Settings,
            StartThread, StartTurn, Text,
        },
        events::{Event, News},
    },
    thread::{self, MOMENT, Turn, WAITS_FOR_AN_UNLOAD},
    trouble::{self, Result, Trouble},
    watch::Watch,
};
use crate::{blocking, confinement::unenforceable};

pub(super) async fn run(runner: &CodexRunner, execution: &Execution, launch: &Launch) -> Result<Evidence> {
    let input = CodexInput::at_launch(&launch.payload)?;
    let policy = match (launch.policy.clone(), runner.grounds.clone()) {
        (Some(policy), grounds) => Some(blocking(move || Ok(oversight::publish(&grounds, &policy))).await??),
        (None, _) => None,
    };
    let mut confined = confine(runner, execution, launch, &input).await?;
    confined.iter_mut().zip(&policy).for_each(|(confined, file)| confined.allow(file));
    let cwd = match &confined {
        Some(confined) => Some(confined.workspace()?),
        None => input.cwd.as_deref().map(folder).transpose()?,
    };
    let named = models::look_up(&runner.models, input.model.as_deref()).await?;
    let mut codex = runner.server.connect().await?;
    let own = codex.call(&ReadConfig { cwd: cwd.as_deref() }).await?.config;
    let choice = named.resolve(&mut codex, &own).await?;
    let mut config = match &confined {
        Some(confined) => confined.config(&input, &own)?,
        None => permissions::ordinary(&runner.grounds.secrets(), execution, &input, &own)?,
    };
    if launch.oversight.is_some() || confined.is_some() {
        oversight::restrict(&mut config, &launch.oversight.clone().unwrap_or_default(), &own);
    }
    let (approval_policy, approvals_reviewer) =
        oversight::approvals(input.approval_policy.unwrap_or_default(), launch.oversight.as_ref());
    let settings = Settings {
        cwd: cwd.as_deref(),
        model: &choice.model,
        permissions: &config.default_permissions,
        config: &config,
        approval_policy,
        approvals_reviewer,
    };

    let joined = match rejoin(&mut codex, &launch.earlier, settings).await.transpose() {
        Some(joined) => joined,
        None => new_thread(runner, &mut codex, execution, settings, &choice).await,
    };
    let joined = joined.map_err(|trouble| if confined.is_some() { blame_sandbox(trouble) } else { trouble })?;
    choice.check_provider(&joined.model_provider)?;
    let thread_id = joined.thread.id.clone();
    wait_until_idle(&mut codex, execution, &thread_id).await?;
    load_profile(&mut codex, execution, joined, settings).await?;
    if let Some(replaced) = Turn::of(&launch.earlier).filter(|_| launch.payload.supersedes.is_some()) {
        // Naming the thread drops the turn from the transcript, so that waits until Codex has dropped it.
        trouble::begin(execution, Binding::default()).await?;
        match codex.call(&RevertThread { thread_id: &thread_id, before_turn_id: &replaced.id }).await {
            // An earlier attempt has dropped it, or a crash of Codex has.
            Err(trouble) if trouble.says("turn not found") => {}
            other => drop(other?),
        }
    }
    trouble::begin(execution, Binding { thread_id: Some(thread_id.clone()), turn_id: None }).await?;

    let reference = launch.policy.as_ref().zip(policy).map(|(policy, file)| oversight::reference(policy, &file));
    let start = StartTurn {
        thread_id: &thread_id,
        client_user_message_id: &message_id(execution),
        input: [Text { text: &input.prompt }],
        additional_context: Context {
            instructions: input.instructions.as_deref().map(|value| ApplicationContext { value }),
            policy: reference.as_deref().map(|value| ApplicationContext { value }),
        },
        cwd: settings.cwd,
        model: settings.model,
        approval_policy: settings.approval_policy,
        approvals_reviewer: settings.approvals_reviewer,
        permissions: settings.permissions,
    };
    let turn = match codex.call(&start).await {
        Ok(reply) => Turn { thread_id, id: reply.turn.id },
        Err(refusal @ Trouble::Refused(_)) => return Err(refusal),
        Err(trouble) => return Ok(trouble.during_the_work()),
    };
    // The reply does not matter: the watch hears of a stop, and an engine that is closing must leave the turn be.
    execution.started(turn.binding()).await;
    Ok(Watch::new(runner, execution, codex, turn).run(None).await.unwrap_or_else(Trouble::during_the_work))
}

async fn confine(
    runner: &CodexRunner,
    execution: &Execution,
    launch: &Launch,
    input: &CodexInput,
) -> Result<Option<Confined>> {
    let Some(terms) = launch.confinement.clone() else { return Ok(None) };
    let (grounds, program) = (runner.grounds.clone(), runner.server.program.clone());
    let (attempt, cwd) = (Attempt::clone(execution), input.cwd.clone());
    Ok(Some(blocking(move || Ok(Confined::new(&grounds, &attempt, cwd.as_deref(), &terms, &program))).await??))
}

/// Loading a thread tries out its sandbox, because that is where Codex reads the workspace's instructions.
fn blame_sandbox(trouble: Trouble) -> Trouble {
    if trouble.says("sandbox") || trouble.says("filesystem") { unenforceable(trouble).into() } else { trouble }
}

/// Codex takes a thread's configuration only as it loads it, and unloads it once it is idle and has no subscriber.
async fn load_profile(
    codex: &mut Connection,
    execution: &Execution,
    mut joined: Joined,
    settings: Settings<'_>,
) -> Result<()> {
    let thread_id = &joined.thread.id.clone();
    for _ in 0..WAITS_FOR_AN_UNLOAD {
        if joined.profile() == settings.permissions {
            return Ok(());
        }
        codex.call(&LeaveThread { thread_id }).await?;
        trouble::pause(execution).await?;
        joined = thread::join(codex, thread_id, Some(settings)).await?;
    }
    let message = format!("Codex keeps other permissions on its thread {thread_id}; another client may have it open");
    Err(Trouble::unfit(CodexResult::THREAD_IN_USE, message))
}

async fn rejoin(codex: &mut Connection, earlier: &Binding, settings: Settings<'_>) -> Result<Option<Joined>> {
    let Some(thread_id) = &earlier.thread_id else { return Ok(None) };
    match thread::join(codex, thread_id, Some(settings)).await {
        Err(trouble) if trouble.is_missing_thread() => {
            tracing::warn!(thread = %thread_id, "Codex no longer has the task's thread, so a new one begins");
            Ok(None)
        }
        other => other.map(Some),
    }
}

async fn new_thread(
    runner: &CodexRunner,
    codex: &mut Connection,
    execution: &Execution,
    settings: Settings<'_>,
    choice: &Choice,
) -> Result<Joined> {
    let cwd = folder(settings.cwd.unwrap_or(""))?;
    let tools = runner.tools.offered_to(execution).await?;
    let start = StartThread {
        settings: Settings { cwd: Some(&cwd), ..settings },
        model_provider: choice.provider.as_deref(),
        history_mode: "paginated",
        developer_instructions: runner.instructions.as_deref(),
        dynamic_tools: tools.iter().map(Into::into).collect(),
    };
    let joined = codex.call(&start).await.map_err(models::blame_provider)?;
    // Codex stores a thread only once it has a turn or a name, and the id that we store must be one it can find.
    codex
        .call(&NameThread { thread_id: &joined.thread.id, name: &format!("Quittance: {}", execution.task_id) })
        .await?;
    Ok(joined)
}

/// On an active thread Codex would make the prompt a steer. No command owns a turn that is still going now, so
/// once it waits on a request, it would wait for ever.
async fn wait_until_idle(codex: &mut Connection, execution: &Execution, thread_id: &str) -> Result<()> {
    while thread::is_active(codex, thread_id).await? {
        while !execution.is_stop_requested()
            && let Ok(event) = tokio::time::timeout(MOMENT, codex.event()).await
        {
            if let Event { thread_id: asker, turn_id: Some(id), news: News::Request(..) } = event?
                && asker == thread_id
            {
                Turn { thread_id: asker, id }.interrupt(codex).await?;
            }
        }
        trouble::pause(execution).await?;
    }
    Ok(())
}

fn folder(cwd: &str) -> Result<String> {
    let path = crate::home().join(cwd);
    let usable = path.to_str().filter(|_| path.is_dir()).map(String::from);
    usable.ok_or_else(|| Trouble::unfit(CodexResult::NOT_STARTED, format!("cwd {path:?} is not a folder")))
}
