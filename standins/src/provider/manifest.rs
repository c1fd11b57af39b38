//! What a provider says of itself. Its schemas are JSON Schema 2020-12, with no defaults and no remote references.

use std::num::NonZeroU32;

use quittance_engine::{Json, machines::SmolStr};

crate::messages! {
    /// What a provider can do. It grants nothing.
    #[derive(Default)]
    pub struct Manifest {
        /// The `providerId` of its connections.
        pub id: SmolStr,
        /// A name for people.
        pub display_name: String,
        /// The kinds of thing that can be connected.
        pub resource_kinds: Vec<SmolStr>,
        /// The types that its events may have.
        pub event_types: Vec<SmolStr>,
        /// Those whose events are versions of an object. They have `objectId` and `version`, and no others do.
        pub versioned_event_types: Vec<SmolStr>,
        /// What an account's `config` must meet. Without it, the provider needs no account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub config_schema: Option<Json>,
        /// What an account's secret is, in words for a prompt. Without it, an account has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub secret_name: Option<String>,
        /// The fields that a search for resources needs, if words are not enough.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub resource_query_schema: Option<Json>,
        /// Advice for the agent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub assistance: Option<Assistance>,
        /// What can be read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub read: Option<ReadSpec>,
        /// What can be done.
        #[serde(default)]
        pub actions: Vec<ActionSpec>,
        /// What has to be installed.
        #[serde(default)]
        pub dependencies: Vec<Dependency>,
        /// How many calls one account may make in a minute.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub calls_per_minute: Option<NonZeroU32>,
    }

    /// Advice that reaches the agent as untrusted context. Each list has 1 to 8 texts of up to 1,000 characters.
    pub struct Assistance {
        /// What to look out for.
        pub observe: Vec<String>,
        /// What to read and get ready.
        pub prepare: Vec<String>,
        /// What is worth telling the owner.
        pub notify_when: Vec<String>,
        /// What needs their word first.
        pub confirm_before: Vec<String>,
    }

    /// A provider's reads.
    pub struct ReadSpec {
        /// What a query must meet.
        pub input_schema: Json,
        /// What each item meets.
        pub item_schema: Json,
        /// Whether there may be more than one page.
        pub pagination: Pagination,
    }

    /// How reads go on.
    #[derive(Copy)]
    pub enum Pagination {
        /// With a cursor.
        Cursor,
        /// They do not.
        None,
    }

    /// One of a provider's actions.
    pub struct ActionSpec {
        /// What it is called by.
        pub id: SmolStr,
        /// What it does.
        pub description: String,
        /// The kinds of source that take it.
        pub resource_kinds: Vec<SmolStr>,
        /// What its input must meet.
        pub input_schema: Json,
        /// What its result meets.
        pub result_schema: Json,
    }

    /// A program that a provider needs.
    pub struct Dependency {
        /// Its exact name.
        pub id: SmolStr,
        /// The versions that will do, such as `^1.2`, or `*` for any.
        pub version: String,
    }

    /// How a dependency stands.
    pub struct DependencyStatus {
        /// Its exact name.
        pub id: SmolStr,
        /// Whether it can be used.
        pub state: DependencyState,
        /// What was found, and what to do about it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub detail: Option<String>,
    }

    /// Whether a dependency can be used.
    #[derive(Copy)]
    pub enum DependencyState {
        /// It can.
        Ready,
        /// It is not installed.
        Missing,
        /// The configuration turns it off.
        Disabled,
        /// It is another program, or another version.
        Incompatible,
    }
}
