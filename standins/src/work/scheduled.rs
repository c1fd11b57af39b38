//! The turn that an arrangement's run is.

use quittance_engine::{NewCommand, Result, Scope, Seq, Ties};
use quittance_workflows::arrangement::{RunMachine, delegation::DueRun};

use super::{Cause, Message, MessageKind, Turn, Work, WorkEvent, WorkKind, turns::title_of};
use crate::{prompt, records::Records};

/// Submits a run's command as a turn of the work that keeps its task, or else of new work.
pub fn begin_run(
    desk: &mut Scope<'_, '_>,
    run: &DueRun,
    command: NewCommand,
    keeper: Option<Seq>,
    is_new_task: bool,
) -> Result<()> {
    let (now, title) = (desk.lookup().now(), title_of(command.title.as_deref()));
    let text = command.input.as_ref().and_then(prompt::of_input).map_or_else(|| title.clone(), |(_, text)| text);
    let seq = match keeper {
        Some(seq) => seq,
        None => desk.create(None, Work::new(run.role.clone(), WorkKind::Scheduled, title, now))?.seq,
    };
    let (task_id, group) = (command.task_id.clone(), desk.stored::<Work>(seq)?.group);
    let keeps_task = is_new_task || keeper.is_some();
    let ties = Ties { awaits_runner: true, keeps_task, due_at: Some(run.scheduled_for), ..Ties::default() };
    // Whoever set the arrangement chose the command, so it has their authority and not the desk's.
    let made = desk.of::<RunMachine>(run.seq)?.as_machine::<Work>(seq).submit_with(command, ties)?;
    let (turn, message) = (Turn::new(made.seq, Cause::Run(run.seq)), Message::new(MessageKind::Request, &text, now));
    desk.send::<Work>(seq, &WorkEvent::Opened { turn, task_id, group, message })
}
