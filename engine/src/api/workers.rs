//! The two calls of a worker.

use std::sync::Arc;

use quittance_machines::command::Command;

use super::{Engine, mismatched_reply, wait_of};
use crate::{
    Attempt, Caller, CommandState, Error, ErrorCode, Launch, Result,
    decide::{Input, PollOffer, Reply},
    limits::{PAGE_ITEMS, check_id, check_size},
    request::{Poll, Reports},
    workers::{Acknowledgements, AttemptSecret, Deliveries, Delivery, is_worker},
};

impl Engine {
    /// Offers to take commands of a worker's runtime. Unless an owner was selected, it covers every owner that
    /// the caller may work for.
    pub async fn poll(&self, request: Poll) -> Result<Deliveries> {
        let Poll { runtime, max, wait_ms } = request;
        self.caller.check_is_worker()?;
        check_id("runtime", runtime.as_str())?;
        check_size("max", max.unwrap_or(1), PAGE_ITEMS, "commands")?;
        if !is_worker(&runtime) || max == Some(0) {
            return Err(Error::bad_request(format!(
                "runtime must be of the form worker:NAME, and max 1 to {PAGE_ITEMS}"
            )));
        }
        let owners = match &self.caller {
            _ if self.is_owner_selected => Some(vec![self.owner]),
            Caller::Worker { owners, .. } => Some(owners.clone()),
            _ => None,
        };
        let shared = self.shared();
        let open = shared.open_poll(runtime.clone());
        let poll = PollOffer { id: open.id, runtime: runtime.clone(), max: max.unwrap_or(1), owners };
        shared.ask(Input::Poll { caller: self.caller.clone(), poll }, None).await?;
        tokio::select! {
            biased;
            _ = open.is_ready.wait() => {}
            error = shared.stopped() => return Err(error),
            () = tokio::time::sleep(wait_of(wait_ms)) => drop(shared.ask(Input::EndPoll(runtime, open.id), None).await?),
        }
        Ok(Deliveries {
            commands: open.take().into_iter().map(|(attempt, launch)| self.delivery(attempt, launch)).collect(),
        })
    }

    /// Takes a worker's reports, in order, and answers each once it is synced.
    pub async fn report(&self, request: Reports) -> Result<Acknowledgements> {
        self.caller.check_is_worker()?;
        check_size("reports", request.reports.len(), PAGE_ITEMS, "entries")?;
        let shared = self.shared();
        let send = |report: crate::request::Report| {
            let report = Box::new(report.check(&shared.secret)?);
            if self.is_owner_selected && report.attempt.command.owner != self.owner {
                return Err(Error::new(ErrorCode::PermissionDenied, "the attempt is not of the selected user"));
            }
            Ok(shared.ask(Input::WorkerReport { caller: self.caller.clone(), report }, None))
        };
        let mut results = Vec::with_capacity(request.reports.len());
        for sent in request.reports.into_iter().map(send).collect::<Vec<_>>() {
            results.push(match async { sent?.await }.await {
                Ok(Reply::Worker(acknowledgement)) => acknowledgement,
                Ok(_) => return Err(mismatched_reply()),
                // Reports are safe to repeat, so the worker repeats the whole call.
                Err(error) if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Overloaded) => {
                    return Err(error);
                }
                Err(error) => error.into(),
            });
        }
        Ok(Acknowledgements { results })
    }

    /// For a worker whose work is to direct a machine: its attempt, and the engine as that attempt's owner. The
    /// handle has the host grant only if this one does, and does not keep the engine running.
    pub async fn as_attempt(&self, secret: &AttemptSecret) -> Result<(Self, Attempt)> {
        self.caller.check_is_worker()?;
        let stale = || Error::new(ErrorCode::StaleAttempt, "the attempt is over, or not one that this store gave out");
        let id = secret.open(&self.shared().secret).ok_or_else(stale)?;
        let owner = id.command.owner;
        if self.is_owner_selected && owner != self.owner {
            return Err(Error::new(ErrorCode::PermissionDenied, "the attempt is not of the selected user"));
        }
        let read = self.shared().read(move |reader| {
            let command: Command = reader.machine_state(owner, id.command.seq)?;
            let attempt = Attempt::latest(reader.store(), id.command, &command);
            Ok((attempt.id == id && command.is_attempting(id.generation)).then_some((command.state, attempt)))
        });
        let (state, attempt) = read.await?.ok_or_else(stale)?;
        self.caller.check_may_work(&attempt.runtime, Some(&[owner]))?;
        if state == CommandState::Dispatching {
            return Err(Error::new(ErrorCode::NotStarted, "report started, and have that accepted, first"));
        }
        let caller = Caller::User { owner, host_grant: self.caller.has_host_grant() };
        Ok((Self::borrowed(self.shared()).as_caller(caller), attempt))
    }

    fn delivery(&self, attempt: Attempt, launch: Launch) -> Delivery {
        let (shared, payload) = (self.shared(), Arc::unwrap_or_clone(launch.payload));
        Delivery {
            traceparent: shared.trace_within(&attempt),
            attempt: AttemptSecret::new(&shared.secret, attempt.id),
            user_id: attempt.id.command.owner,
            task_id: attempt.task_id,
            command_id: attempt.command_id,
            input: payload.input,
            secrets: payload.secrets,
            answer: payload.answer,
            context: launch.context,
            confinement: launch.confinement,
            oversight: launch.oversight,
            lease_ms: shared.catalog.settings.worker_lease.as_millis().try_into().unwrap_or(u64::MAX),
        }
    }
}
