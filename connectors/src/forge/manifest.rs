//! What both providers say of themselves.

use std::num::NonZeroU32;

use quittance_engine::{Json, machines::SmolStr};
use quittance_standins::provider::{ActionSpec, Assistance, Manifest, Pagination, REPLY, ReadSpec};
use schemars::{JsonSchema, generate::SchemaSettings};

use super::{
    api::Config,
    comment::{COMMENT, CommentInput, Posted, ReplyInput},
    events::Happening,
    read::{Item, Query},
    resources::{PERSONAL, REPOSITORY},
    service::Service,
};

pub fn describe<S: Service>() -> Manifest {
    let event_types: Vec<SmolStr> = Happening::ALL.map(|what| what.name().into()).into();
    let both = vec![REPOSITORY.into(), PERSONAL.into()];
    let comment = ActionSpec {
        id: COMMENT.into(),
        description: "Comments on an issue or a change request of the repository.".into(),
        resource_kinds: vec![REPOSITORY.into()],
        input_schema: taken::<CommentInput>(),
        result_schema: given::<Posted>(),
    };
    let reply = ActionSpec {
        id: REPLY.into(),
        description: "Comments on the event's own thread, where everyone who can see the thread can read it.".into(),
        resource_kinds: both.clone(),
        input_schema: taken::<ReplyInput>(),
        result_schema: given::<Posted>(),
    };
    let read =
        ReadSpec { input_schema: taken::<Query>(), item_schema: given::<Item>(), pagination: Pagination::Cursor };
    Manifest {
        id: S::ID.into(),
        display_name: S::NAME.into(),
        resource_kinds: both,
        versioned_event_types: event_types.clone(),
        event_types,
        config_schema: Some(taken::<Config>()),
        secret_name: Some(S::SECRET.into()),
        assistance: Some(assistance()),
        read: Some(read),
        actions: vec![comment, reply],
        // gitlab.com takes 60 comments a minute, and GitHub asks for a second between two.
        calls_per_minute: NonZeroU32::new(60),
        ..Manifest::default()
    }
}

fn assistance() -> Assistance {
    let texts = |texts: &[&str]| texts.iter().map(ToString::to_string).collect();
    Assistance {
        observe: texts(&[
            "Questions, mentions, assignments and requests for review that are aimed at the owner.",
            "Reviews, new commits and failed checks on change requests that the owner wrote or has to review.",
        ]),
        prepare: texts(&[
            "An event's first line gives the repository, entityKind and number. Read the details and comments first.",
            "For a failure, read the checks and statuses, and see whether that commit is still the head.",
            "Whether a change can be merged takes the details, checks, statuses and reviews together.",
        ]),
        notify_when: texts(&[
            "Someone is waiting for the owner's answer, review or decision.",
            "The owner's change is held up by a failed check or by a request for changes.",
            "Stay quiet about bots' routine comments, and about edits that change nothing for the owner.",
        ]),
        confirm_before: texts(&[
            "Any comment: it is in the owner's name, and is public if the repository is.",
            "Quoting a private repository, an internal note or another source in a thread.",
        ]),
    }
}

fn taken<T: JsonSchema>() -> Json {
    schema::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

fn given<T: JsonSchema>() -> Json {
    schema::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn schema<T: JsonSchema>(settings: SchemaSettings) -> Json {
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    Json::encode(&generator.into_root_schema_for::<T>()).unwrap_or_else(|_| Json::null())
}
