//! The typed WebSocket client, for tests that are not async.

use quittance::{
    CommandState, Error, NewCommand, ProcessResult, Receipt,
    request::{CommandRef, GetMachine},
    rpc::{
        Client, ClientError, Endpoint,
        methods::{self, Method},
    },
};
use tokio::runtime::{Builder, Runtime};

use super::{DEADLINE, wait_for};

pub struct Rpc {
    pub client: Client,
    runtime: Runtime,
}

impl Rpc {
    pub fn connect(endpoint: &Endpoint) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { client: runtime.block_on(Client::connect(endpoint)).unwrap(), runtime }
    }

    #[track_caller]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(DEADLINE, work).await }).expect("no reply came")
    }

    #[track_caller]
    pub fn try_call<M: Method>(&self, params: &M::Params) -> Result<M::Output, ClientError> {
        self.block_on(self.client.call::<M>(params))
    }

    #[track_caller]
    pub fn call<M: Method>(&self, params: &M::Params) -> M::Output {
        self.try_call::<M>(params).unwrap()
    }

    #[track_caller]
    pub fn refusal<M: Method>(&self, params: &M::Params) -> Error {
        match self.try_call::<M>(params).err() {
            Some(ClientError::Refused(error)) => error,
            other => panic!("{} was not refused: {other:?}", M::NAME),
        }
    }

    #[track_caller]
    pub fn create(&self, command: &NewCommand) -> Receipt {
        self.call::<methods::Create>(command)
    }

    /// Creates a command, and waits until it is no longer pending.
    #[track_caller]
    pub fn run(&self, command: &NewCommand) -> Receipt {
        self.create(&NewCommand { wait_ms: Some(u64::MAX), ..command.clone() })
    }

    #[track_caller]
    pub fn get(&self, task: &str, id: &str) -> Receipt {
        self.call::<methods::GetCommand>(&CommandRef::new(task, id).into())
    }

    /// Waits for a state, and fails at once if the command finishes in another.
    #[track_caller]
    pub fn wait_for_state(&self, task: &str, id: &str, state: CommandState) -> Receipt {
        let receipt = wait_for(&format!("{id} to be {state}"), || {
            let may_change =
                |receipt: &Receipt| receipt.state.is_pending() || receipt.state == CommandState::RecoveryRequired;
            Some(self.get(task, id)).filter(|receipt| receipt.state == state || !may_change(receipt))
        });
        assert_eq!(receipt.state, state, "{receipt:?}");
        receipt
    }
}

/// The states that a command has been through.
pub fn history(rpc: &Rpc, receipt: &Receipt) -> Vec<String> {
    let machine = GetMachine::new("command", receipt.machine_id.clone());
    rpc.call::<methods::GetMachine>(&machine).history.iter().map(|step| step.to.to_string()).collect()
}

#[track_caller]
pub fn process_result(receipt: &Receipt) -> ProcessResult {
    receipt.result.as_ref().unwrap_or_else(|| panic!("no result in {receipt:?}")).decode().unwrap()
}
