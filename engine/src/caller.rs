//! Who is asking.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AttemptId, Error, ErrorCode, OwnerId, Result, RuntimeName};

/// The authority behind a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "role", rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Caller {
    /// Whoever controls this host. It may act for any owner, and run programs here.
    Device,
    /// One user, who reaches only their own records.
    User {
        /// The user.
        #[serde(rename = "userId")]
        owner: OwnerId,
        /// Whether they may use runners that execute on this host.
        #[serde(default)]
        host_grant: bool,
    },
    /// Someone who may read one user's records, and change nothing.
    Reader {
        /// The user.
        #[serde(rename = "userId")]
        owner: OwnerId,
    },
    /// A worker, which may only poll and report.
    Worker {
        /// The runtimes that it serves.
        runtimes: Vec<RuntimeName>,
        /// The users that it works for.
        #[serde(rename = "userIds")]
        owners: Vec<OwnerId>,
    },
    /// A monitoring system, which may only read the host's metrics.
    Monitor,
    /// A running command, which may only use its own tools. Its attempt's secret is its token.
    #[serde(skip)]
    Attempt(AttemptId),
}

impl Caller {
    /// The owner that a request is for when it selects none.
    pub fn default_owner(&self) -> OwnerId {
        match self {
            Self::Device | Self::Worker { .. } | Self::Monitor => OwnerId(0),
            Self::User { owner, .. } | Self::Reader { owner } => *owner,
            Self::Attempt(attempt) => attempt.command.owner,
        }
    }

    /// Refuses anyone but the device owner.
    pub fn check_is_device(&self) -> Result<()> {
        allow(*self == Self::Device, || "only the device owner may do this".into())
    }

    /// Refuses an attempt's secret, which is good only for tools.
    pub fn check_is_no_attempt(&self) -> Result<()> {
        allow(!matches!(self, Self::Attempt(_)), || "an attempt's secret is good only for its own tools".into())
    }

    /// Refuses an owner that the caller has nothing to do with.
    pub fn check_may_select(&self, selected: OwnerId) -> Result<()> {
        let is_theirs = match self {
            Self::Device => true,
            Self::Monitor => false,
            Self::User { .. } | Self::Reader { .. } | Self::Attempt(_) => self.default_owner() == selected,
            Self::Worker { owners, .. } => owners.contains(&selected),
        };
        allow(is_theirs, || format!("this caller cannot select userId {selected}"))
    }

    /// Whether it may use runners that execute on this host.
    pub fn has_host_grant(&self) -> bool {
        matches!(self, Self::Device | Self::User { host_grant: true, .. })
    }

    pub(crate) fn check_may_read(&self, owner: OwnerId) -> Result<()> {
        allow(!matches!(self, Self::Worker { .. }), || "a worker's token may only poll and report".into())?;
        allow(*self != Self::Monitor, || "this token is good only for /metrics".into())?;
        self.check_is_no_attempt()?;
        self.check_may_select(owner)
    }

    pub(crate) fn check_may_change(&self, owner: OwnerId) -> Result<()> {
        allow(!matches!(self, Self::Reader { .. }), || "this token is read-only".into())?;
        self.check_may_read(owner)
    }

    pub(crate) fn check_may_monitor(&self) -> Result<()> {
        allow(matches!(self, Self::Device | Self::Monitor), || {
            "metrics cover every user, and need a token from `quittance token create --metrics`".into()
        })
    }

    pub(crate) fn check_is_worker(&self) -> Result<()> {
        allow(matches!(self, Self::Device | Self::Worker { .. }), || {
            "polling and reporting need a worker's token".into()
        })
    }

    pub(crate) fn check_may_use_tools(&self, attempt: AttemptId, runtime: &RuntimeName) -> Result<()> {
        match self {
            Self::Device | Self::Worker { .. } => self.check_may_work(runtime, Some(&[attempt.command.owner])),
            _ => allow(*self == Self::Attempt(attempt), || {
                "tools need a worker's token, or that attempt's own secret as the token".into()
            }),
        }
    }

    /// `owners` is `None` for everyone.
    pub(crate) fn check_may_work(&self, runtime: &RuntimeName, owners: Option<&[OwnerId]>) -> Result<()> {
        self.check_is_worker()?;
        let Self::Worker { runtimes, .. } = self else { return Ok(()) };
        allow(runtimes.contains(runtime), || format!("this worker's token does not name the runtime {runtime}"))?;
        allow(owners.is_some(), || "this worker's token does not cover every user".into())?;
        owners.into_iter().flatten().try_for_each(|&owner| self.check_may_select(owner))
    }
}

fn allow(is_allowed: bool, reason: impl FnOnce() -> String) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(Error::new(ErrorCode::PermissionDenied, reason())) }
}
