//! The calls on workflows. Each method of `runtime.workflows.*` is one of these.

mod sessions;

use std::{sync::Arc, time::Duration};

use quittance_engine::{
    Address, Engine, Error, Identity, Json, Listener, Made, Result, Seq,
    decide::MachineAction,
    limits::{check_id, check_input},
    machines::SmolStr,
    read::{Page, page_limit},
    request::ListMachines,
};
pub use sessions::advance;

use crate::{
    journal::{ASK, Entry, OPERATIONS, STEP, Status},
    machine::{Event, WorkflowMachine},
    protocol::{
        GetWorkflow, ListSteps, ListWorkflows, SignalWorkflow, Sort, StartWorkflow, StepState, StepSummary,
        WorkflowReceipt, WorkflowRef,
    },
};

/// Starts a workflow. The same id and input again give its receipt and start nothing.
pub async fn start(engine: &Engine, mut request: StartWorkflow) -> Result<WorkflowReceipt> {
    request.traceparent = request.traceparent.or(engine.traceparent());
    let Some(wait_ms) = request.wait_ms else {
        return receipt(engine, engine.act_on_machine(request.action()?).await?, None).await;
    };
    let (Made { seq, is_new }, halts) = engine.start_and_listen(request.action()?).await?;
    if is_new { halted(engine, seq, halts, wait_ms).await } else { receipt(engine, seq, Some(wait_ms)).await }
}

/// A workflow's receipt.
pub async fn get(engine: &Engine, GetWorkflow { workflow_id, wait_ms }: GetWorkflow) -> Result<WorkflowReceipt> {
    receipt(engine, find(engine, workflow_id).await?, wait_ms).await
}

/// Gives a workflow a signal, which is kept until its body waits for it.
pub async fn signal(engine: &Engine, request: SignalWorkflow) -> Result<WorkflowReceipt> {
    receipt(engine, engine.act_on_machine(request.action()?).await?, None).await
}

/// Asks a workflow's steps and children to stop. Once they have, it undoes those that settled, and is `cancelled`.
pub async fn cancel(engine: &Engine, workflow: WorkflowRef) -> Result<WorkflowReceipt> {
    receipt(engine, engine.act_on_machine(workflow.cancel()).await?, None).await
}

/// Runs a stalled workflow's body again. In any other state it does nothing.
pub async fn resume(engine: &Engine, workflow: WorkflowRef) -> Result<WorkflowReceipt> {
    receipt(engine, engine.act_on_machine(workflow.resume()).await?, None).await
}

/// A page of workflows, newest first.
pub async fn list(
    engine: &Engine,
    ListWorkflows { state, since, until, cursor, limit }: ListWorkflows,
) -> Result<Page<WorkflowReceipt>> {
    let request =
        ListMachines { state: state.map(|state| state.name().into()), since, until, cursor, limit, kind: None };
    let shown = |seq, machine: WorkflowMachine| {
        let receipt = machine.receipt(seq);
        let bytes = receipt.result.as_ref().map_or(0, |result| result.as_str().len());
        (receipt, bytes)
    };
    engine.read(move |reader, owner| reader.machine_states(owner, &request, shown)).await
}

/// A page of what a workflow has begun, oldest first.
pub async fn steps(engine: &Engine, ListSteps { workflow_id, cursor, limit }: ListSteps) -> Result<Page<StepSummary>> {
    let first = cursor.map_or(Ok(0), |cursor| cursor.parse());
    let first = first.map_err(|_| Error::bad_request("cursor is not a nextCursor of this list"))?;
    let (limit, seq) = (page_limit(limit)?, find(engine, workflow_id.clone()).await?);
    let news = engine.machine_state::<WorkflowMachine>(seq).await?.news;
    let mut rows = engine.read(move |reader, owner| reader.rows((owner, seq), &OPERATIONS, first, limit + 1)).await?;
    let next_cursor = rows.split_off(rows.len().min(limit)).pop().map(|(number, _)| number.to_string());
    Ok(Page {
        items: rows.into_iter().map(|(_, entry)| summary(&workflow_id, entry.after(news))).collect(),
        next_cursor,
    })
}

impl StartWorkflow {
    /// The same request as the engine's core takes it.
    pub fn action(self) -> Result<MachineAction> {
        let (identity, mut machine) = WorkflowMachine::new(self.workflow_id, self.runtime, &self.input, None)?;
        machine.traceparent = self.traceparent;
        let bytes = self.input.as_str().len();
        Ok(MachineAction::start_once(Some(identity), machine, Event::Begin(self.input)).weighing(bytes))
    }
}

impl SignalWorkflow {
    /// The same request as the engine's core takes it.
    pub fn action(self) -> Result<MachineAction> {
        check_id("workflowId", &self.workflow_id)?;
        check_id("name", &self.name)?;
        self.request_id.iter().try_for_each(|id| check_id("requestId", id))?;
        let value = self.value.unwrap_or_else(Json::null);
        let (fingerprint, bytes) = (check_input("value", &self.name.clone().into(), &value)?, value.as_str().len());
        let identity = self.request_id.map(|name| Identity { name, fingerprint });
        let event = Event::Signal(self.name, value);
        Ok(MachineAction::signal_once::<WorkflowMachine>(Address::Name(self.workflow_id), identity, event)
            .weighing(bytes))
    }
}

impl WorkflowRef {
    /// [`cancel`] as the engine's core takes it.
    pub fn cancel(self) -> MachineAction {
        MachineAction::signal_once::<WorkflowMachine>(Address::Name(self.workflow_id), None, Event::Cancel)
    }

    /// [`resume`] as the engine's core takes it.
    pub fn resume(self) -> MachineAction {
        MachineAction::signal_once::<WorkflowMachine>(Address::Name(self.workflow_id), None, Event::Resume)
    }
}

async fn find(engine: &Engine, id: SmolStr) -> Result<Seq> {
    check_id("workflowId", &id)?;
    engine.read(move |reader, owner| reader.find_machine::<WorkflowMachine>(owner, &id)).await
}

async fn receipt(engine: &Engine, seq: Seq, wait_ms: Option<u64>) -> Result<WorkflowReceipt> {
    let Some(wait_ms) = wait_ms else { return read(engine, seq).await };
    let halts = engine.listen(seq)?;
    let receipt = read(engine, seq).await?;
    if receipt.state.is_pending() { halted(engine, seq, halts, wait_ms).await } else { Ok(receipt) }
}

async fn halted(
    engine: &Engine,
    seq: Seq,
    mut halts: Listener<WorkflowReceipt>,
    wait_ms: u64,
) -> Result<WorkflowReceipt> {
    match tokio::time::timeout(Duration::from_millis(wait_ms), halts.next()).await {
        Ok(halted) => halted.map(Arc::unwrap_or_clone),
        Err(_) => read(engine, seq).await,
    }
}

async fn read(engine: &Engine, seq: Seq) -> Result<WorkflowReceipt> {
    Ok(engine.machine_state::<WorkflowMachine>(seq).await?.receipt(seq))
}

fn summary(workflow: &str, Entry { label, sort, status, .. }: Entry) -> StepSummary {
    let command_id = match sort {
        Sort::Step => Some(STEP.into()),
        Sort::Ask => Some(ASK.into()),
        Sort::Sleep | Sort::Child => None,
    };
    let state = match status {
        Status::Open | Status::Expected(_) => StepState::Open,
        Status::Unknown(..) => StepState::RecoveryRequired,
        Status::Ended(..) => StepState::Ended,
    };
    let task_id = command_id.is_some().then(|| label.task_id(workflow).into());
    let workflow_id = (sort == Sort::Child).then(|| label.child_id(workflow));
    StepSummary { name: label.0, key: label.1, sort, state, task_id, command_id, workflow_id }
}
