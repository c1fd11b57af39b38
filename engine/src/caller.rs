//! Who is asking.

use crate::{Error, ErrorCode, OwnerId, Result};

/// The authority behind a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// Whoever controls this host. It may act for any owner, and run programs here.
    Device,
    /// One user, who reaches only their own records.
    User {
        /// The user.
        owner: OwnerId,
        /// Whether they may use runners that execute on this host.
        host_grant: bool,
    },
}

impl Caller {
    /// The owner that a request is for when it selects none.
    pub fn default_owner(self) -> OwnerId {
        match self {
            Self::Device => OwnerId(0),
            Self::User { owner, .. } => owner,
        }
    }

    pub(crate) fn has_host_grant(self) -> bool {
        matches!(self, Self::Device | Self::User { host_grant: true, .. })
    }

    pub(crate) fn check_is_device(self) -> Result<()> {
        match self {
            Self::Device => Ok(()),
            Self::User { .. } => {
                Err(Error::new(ErrorCode::PermissionDenied, "only the device owner may act on the whole store"))
            }
        }
    }

    pub(crate) fn check_may_act_for(self, selected: OwnerId) -> Result<()> {
        match self {
            Self::User { owner, .. } if owner != selected => {
                Err(Error::new(ErrorCode::PermissionDenied, format!("user {owner} cannot select userId {selected}")))
            }
            _ => Ok(()),
        }
    }
}
