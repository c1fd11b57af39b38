//! Writing the user's own words to an Issue. It is a command of the project's publisher, so it happens at most once.

use quittance_engine::{
    Clearance, Error, ErrorCode, Lookup, NewCommand, Result, Seq,
    decide::Transact,
    limits::{check_id, check_size},
    machines::SmolStr,
    request::CommandRef,
};
use serde::{Deserialize, Serialize};

use super::shelf;
use crate::{Desk, once::fingerprint, prompt, records::Records, settings::Execution, tools::denied};

const TEXT_BYTES: usize = 128 << 10;

crate::messages! {
    /// A comment for an Issue.
    pub struct Publish {
        /// The project.
        pub project_id: SmolStr,
        /// The Issue.
        pub issue_id: SmolStr,
        /// All that is written.
        pub text: String,
        /// Names this comment, so that asking again writes nothing more.
        pub request_id: String,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    project_id: SmolStr,
    issue_id: SmolStr,
}

impl Place {
    fn publisher(&self, records: &mut impl Records) -> Result<Execution> {
        let project = shelf::readable(records, &self.project_id)?;
        if shelf::live_issue(records, &project, &self.issue_id)?.archived || !project.project.allows(|may| may.comment)
        {
            return Err(denied("the Issue or its project is archived, or the project does not let you comment"));
        }
        let missing =
            || Error::new(ErrorCode::SetupRequired, "the host has given the project no publisher; push it with one");
        project.project.publisher.clone().ok_or_else(missing)
    }
}

impl Publish {
    /// The request as the core takes it. It gives the command.
    pub fn transaction(self) -> Result<Transact<CommandRef>> {
        let Self { project_id, issue_id, text, request_id } = self;
        check_id("requestId", &request_id)?;
        check_size("text", text.len(), TEXT_BYTES, "bytes")?;
        if text.trim().is_empty() {
            return Err(Error::bad_request("text is empty"));
        }
        let ids = CommandRef::new(format!("stand-in-publication-{}", fingerprint(&request_id)?), "publish");
        let (place, bytes) = (Place { project_id, issue_id }, text.len());
        let work = Transact::new::<Desk>(move |desk| {
            let publisher = place.publisher(desk)?;
            let input = prompt::addressed(&publisher, &text, &place)?;
            let command = NewCommand::new(ids.task_id.clone(), ids.command_id.clone(), publisher.runtime, input);
            desk.submit(NewCommand { title: Some(format!("Comment on {}", place.issue_id)), ..command }).map(|()| ids)
        });
        Ok(work.weighing(bytes))
    }
}

/// Whether the publication with that number may still be written.
pub fn clear_publication(store: &mut Lookup<'_, '_>, command: Seq) -> Result<Clearance> {
    #[derive(Deserialize)]
    struct Input {
        context: Place,
    }

    let Ok(Input { context: place }) = store.payload(command)?.input.decode() else {
        return Ok(Clearance::Cancel("a publication takes no answer".into()));
    };
    match place.publisher(store) {
        Err(error) if error.store_error().is_none() => Ok(Clearance::Cancel(error.message)),
        found => found.map(|_| Clearance::Go(None)),
    }
}
