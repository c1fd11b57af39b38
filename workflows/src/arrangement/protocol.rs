//! The parameters and results of `runtime.automations.*` and `runtime.automation_runs.*`.

use std::num::NonZeroU64;

use quittance_engine::{
    CommandId, Failure, Json, Labels, Retry, RuntimeName, Secrets, TaskId, Timestamp, machines::SmolStr,
    request::CommandRef,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! messages {
    ($($message:item)*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $message
    )*};
}

macro_rules! words {
    ($($words:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $words
    )*};
}

/// When an arrangement's slots are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Schedule {
    /// Whenever the clock of its time zone matches.
    Cron {
        /// Five fields, six with leading seconds, or `@daily` and its kin.
        expression: String,
    },
    /// At each multiple of a length of time since the schedule was set.
    Interval {
        /// How many units.
        value: NonZeroU64,
        /// The unit.
        unit: IntervalUnit,
    },
    /// Once.
    OneTime {
        /// When.
        execute_at: Timestamp,
    },
}

words! {
    /// The unit of an interval.
    pub enum IntervalUnit {
        /// Seconds.
        Seconds,
        /// Minutes.
        Minutes,
        /// Hours.
        Hours,
        /// Days of 24 hours, whatever daylight saving does.
        Days,
    }

    /// What becomes of a run that falls due while an earlier one is unfinished.
    #[derive(Default)]
    pub enum Overlap {
        /// It is recorded as skipped.
        #[default]
        Skip,
        /// It waits, unless another is waiting.
        QueueOne,
        /// It waits behind all the others.
        QueueAll,
        /// The earlier run is asked to stop, and this one starts once it has.
        CancelEarlier,
        /// It starts at once.
        Allow,
    }

    /// Which of the slots that passed while no server was up get a run.
    #[derive(Default)]
    pub enum CatchUp {
        /// None.
        None,
        /// The latest.
        #[default]
        One,
        /// Each one within `catchUpWindowMs`, in order.
        All,
    }

    /// What a run came from.
    pub enum Trigger {
        /// Its slot, on time.
        Schedule,
        /// Its slot, late.
        CatchUp,
        /// `run_now`.
        Manual,
        /// `backfill`.
        Backfill,
    }

    /// Where a run stands.
    pub enum RunStatus {
        /// It waits for an earlier run or for its stand-in, or its command is queued.
        Pending,
        /// Its command has been launched.
        Running,
        /// Its command settled, or its event was dealt with.
        Succeeded,
        /// Its command failed, was abandoned, or could not be submitted.
        Failed,
        /// It got no command, because of `overlap` or `catchUp`.
        Skipped,
        /// Its command asks a person or has an unknown outcome, or its stand-in could not start it.
        NeedsAttention,
        /// It was stopped, or its arrangement changed before it began.
        Cancelled,
    }

    /// Why an arrangement starts nothing.
    pub enum HoldReason {
        /// A run's outcome is unknown.
        UnknownOutcome,
        /// A run waits for a person's answer.
        Question,
        /// It has as many unfinished runs as it may.
        Full,
        /// A run failed, and `pauseOnFailure` paused it.
        Failure,
        /// The clock is behind the time that it has already dealt with.
        ClockBehind,
        /// This program cannot work out its slots.
        Unreadable,
        /// The token that gave it the host grant has been revoked.
        Revoked,
    }
}

messages! {
    /// A command on a schedule. What `get` returns can be changed and given to `update`.
    pub struct Automation {
        /// Names it among its owner's. `create` makes one up if it is left out.
        #[serde(default)]
        pub id: SmolStr,
        /// Rises with each change. Unless it is 0, `update` is refused for any but the current one.
        #[serde(default)]
        pub version: u64,
        /// A name for people. It defaults to the id.
        #[serde(default)]
        pub name: String,
        /// When it runs.
        pub schedule: Schedule,
        /// The IANA zone of a cron expression; UTC by default.
        pub timezone: Option<SmolStr>,
        /// Whether its slots get runs. It is true for a new one by default, and `update` keeps it by default.
        pub enabled: Option<bool>,
        /// What each run submits. Only a calendar entry has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub command: Option<CommandTemplate>,
        /// The stand-in that it belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub role_id: Option<SmolStr>,
        /// Makes it an entry of that stand-in's calendar, each run of which is an event.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub calendar: Option<Calendar>,
        /// What becomes of a run that falls due while an earlier one is unfinished.
        #[serde(default)]
        pub overlap: Overlap,
        /// Which missed slots get a run.
        #[serde(default)]
        pub catch_up: CatchUp,
        /// No slot older than this is caught up. `catchUp: "all"` needs it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub catch_up_window_ms: Option<NonZeroU64>,
        /// Each run starts a random time after its slot: this much at most, and before the next slot.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub jitter_ms: Option<NonZeroU64>,
        /// Starts nothing while a run's outcome is unknown, even if nothing of that run is alive.
        #[serde(default)]
        pub hold_on_unknown: bool,
        /// Pauses when a run fails.
        #[serde(default)]
        pub pause_on_failure: bool,
        /// Its next slot. This field and those below it are ignored in a request.
        pub next_run_at: Option<Timestamp>,
        /// Its schedule in words.
        #[serde(default)]
        pub description: String,
        /// Why it starts nothing.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub held: Option<Hold>,
        /// Its newest run.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub last_run: Option<Run>,
    }

    /// What a calendar entry tells its stand-in.
    #[schemars(rename = "CalendarEntry")]
    pub struct Calendar {
        /// The text of its events.
        #[serde(default)]
        pub text: String,
        /// In place of a text: each run is this, and no event.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub template: Option<CalendarTemplate>,
    }

    /// What `runtime.tasks.create` takes, without `commandId`.
    pub struct CommandTemplate {
        /// The task of every run. Without it, each run has its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub task_id: Option<TaskId>,
        /// Its runner.
        pub runtime: RuntimeName,
        /// What the runner is given.
        pub input: Json,
        /// A name for people. It defaults to the automation's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub title: Option<String>,
        /// The caller's own tags.
        #[serde(default, skip_serializing_if = "Labels::is_empty")]
        pub labels: Labels,
        /// Never returned. An `update` without them keeps them, if `runtime` and `input` stay the same.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub secrets: Option<Secrets>,
        /// The earliest launch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub not_before: Option<Timestamp>,
        /// Higher goes first among its owner's tasks.
        #[serde(default)]
        pub priority: i32,
        /// How long an attempt may run before its runner is asked to stop.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub timeout_ms: Option<NonZeroU64>,
        /// Repeats a failure that the work itself reported.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub retry: Option<Retry>,
        /// Allows another attempt after one that was cut off or lost.
        #[serde(default)]
        pub idempotent: bool,
        /// No person asked for it. That is so in any case for a run that its slot started.
        #[serde(default)]
        pub automatic: bool,
    }

    /// Why an arrangement starts nothing, and what to do about it.
    pub struct Hold {
        /// For programs.
        pub reason: HoldReason,
        /// For people.
        pub message: String,
        /// The run that holds it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub run: Option<Run>,
    }

    /// One occasion of an arrangement.
    #[derive(PartialEq)]
    pub struct Run {
        /// Its id.
        pub id: SmolStr,
        /// Its arrangement.
        pub automation_id: SmolStr,
        /// The version of its arrangement that it runs.
        pub version: u64,
        /// Its slot's own time, however late it ran. For `run_now`, when that was called.
        pub scheduled_for: Timestamp,
        /// What it came from.
        pub trigger: Trigger,
        /// The first of the slots before it that were missed and got no run.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub missed_since: Option<Timestamp>,
        /// Where it stands.
        pub status: RunStatus,
        /// Its state among the machines of kind `arrangement_run`.
        pub state: SmolStr,
        /// Its id among those machines.
        pub machine_id: String,
        /// Its command's task.
        pub task_id: TaskId,
        /// Its command, which exists only if `submitted`.
        pub command_id: CommandId,
        /// Whether its command has been submitted.
        pub submitted: bool,
        /// Why it was skipped, cancelled or blocked, or its command could not be submitted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reason: Option<Failure>,
    }

    /// Holds one automation.
    pub struct OneAutomation {
        /// The automation.
        pub automation: Automation,
    }

    /// Holds one run.
    pub struct OneRun {
        /// The run.
        pub run: Run,
    }

    /// Names one automation.
    pub struct AutomationRef {
        /// Its id.
        pub automation_id: SmolStr,
    }

    /// Pauses or resumes an automation.
    pub struct Toggle {
        /// Its id.
        pub automation_id: SmolStr,
        /// Whether its slots get runs from now on.
        pub enabled: bool,
        /// Refuses any other version. Claiming a one-time slot makes a new one.
        pub expected_version: Option<u64>,
    }

    /// Deletes an automation.
    pub struct DeleteAutomation {
        /// Its id.
        pub automation_id: SmolStr,
        /// Refuses any other version. Claiming a one-time slot makes a new one.
        pub expected_version: Option<u64>,
    }

    /// What a deletion could not stop.
    pub struct Deleted {
        /// Always true.
        pub deleted: bool,
        /// The runs that had begun, and go on to their own ends.
        pub unfinished_runs: Vec<Run>,
        /// Its newest run.
        pub last_run: Option<Run>,
    }

    /// Asks for a run outside the schedule, also of a paused automation.
    pub struct RunNow {
        /// Its id.
        pub automation_id: SmolStr,
        /// Makes the request safe to repeat.
        pub request_id: SmolStr,
        /// Replaces the automation's for this run.
        pub overlap: Option<Overlap>,
    }

    /// Asks for a run for each past slot in a range that has not run.
    pub struct Backfill {
        /// Its id.
        pub automation_id: SmolStr,
        /// The range's first instant.
        pub from: Timestamp,
        /// Its last.
        pub to: Timestamp,
        /// Makes the request safe to repeat.
        pub request_id: Option<SmolStr>,
    }

    /// What a backfill came to.
    pub struct Backfilled {
        /// The backfilled runs of the range that are in the history, oldest first.
        pub runs: Vec<Run>,
    }

    /// Asks for automations, newest first.
    #[derive(Default)]
    pub struct ListAutomations {
        /// Whether to list calendar entries, which are otherwise left out, in place of the others.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub calendar: bool,
        /// Only this stand-in's.
        pub role_id: Option<SmolStr>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for an automation's runs, newest first.
    pub struct ListRuns {
        /// Its id.
        pub automation_id: SmolStr,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks when a schedule would run.
    pub struct Preview {
        /// The schedule.
        pub schedule: Schedule,
        /// The IANA zone of a cron expression; UTC by default.
        pub timezone: Option<SmolStr>,
        /// Only later slots are given, and an interval counts from here. It is now by default.
        pub after: Option<Timestamp>,
        /// The most slots; 5 by default.
        pub count: Option<usize>,
    }

    /// When a schedule would run.
    pub struct Times {
        /// Each is later than the last.
        pub times: Vec<Timestamp>,
        /// The schedule in words.
        pub description: String,
    }
}

impl Schedule {
    /// A cron schedule.
    pub fn cron(expression: impl Into<String>) -> Self {
        Self::Cron { expression: expression.into() }
    }

    /// An interval of so many seconds, and at least one, in the largest unit that divides it.
    pub fn every_seconds(seconds: u64) -> Self {
        use IntervalUnit::{Days, Hours, Minutes, Seconds};
        let divides = |unit: &IntervalUnit| seconds > 0 && seconds.is_multiple_of(unit.seconds());
        let unit = [Days, Hours, Minutes].into_iter().find(divides).unwrap_or(Seconds);
        Self::Interval { value: NonZeroU64::new(seconds / unit.seconds()).unwrap_or(NonZeroU64::MIN), unit }
    }
}

impl IntervalUnit {
    pub(super) fn seconds(self) -> u64 {
        match self {
            Self::Seconds => 1,
            Self::Minutes => 60,
            Self::Hours => 3600,
            Self::Days => 86_400,
        }
    }
}

impl Automation {
    /// An automation with every option at its default.
    pub fn new(id: impl Into<SmolStr>, schedule: Schedule, command: CommandTemplate) -> Self {
        Self { command: Some(command), ..Self::empty(id.into(), schedule) }
    }

    /// An entry of a stand-in's calendar, with every option at its default.
    pub fn calendar(
        id: impl Into<SmolStr>,
        schedule: Schedule,
        role: impl Into<SmolStr>,
        text: impl Into<String>,
    ) -> Self {
        let calendar = Some(Calendar { text: text.into(), template: None });
        Self { role_id: Some(role.into()), calendar, ..Self::empty(id.into(), schedule) }
    }

    /// The weekly review in a stand-in's calendar, with every option at its default.
    pub fn weekly_review(id: impl Into<SmolStr>, schedule: Schedule, role: impl Into<SmolStr>) -> Self {
        let calendar = Some(Calendar { text: String::new(), template: Some(CalendarTemplate::WeeklyReview) });
        Self { calendar, ..Self::calendar(id, schedule, role, "") }
    }

    fn empty(id: SmolStr, schedule: Schedule) -> Self {
        Self {
            id,
            version: 0,
            name: String::new(),
            schedule,
            timezone: None,
            enabled: None,
            command: None,
            role_id: None,
            calendar: None,
            overlap: Overlap::default(),
            catch_up: CatchUp::default(),
            catch_up_window_ms: None,
            jitter_ms: None,
            hold_on_unknown: false,
            pause_on_failure: false,
            next_run_at: None,
            description: String::new(),
            held: None,
            last_run: None,
        }
    }
}

impl From<Automation> for OneAutomation {
    fn from(automation: Automation) -> Self {
        Self { automation }
    }
}

impl CommandTemplate {
    /// A command with every option at its default.
    pub fn new(runtime: impl Into<RuntimeName>, input: Json) -> Self {
        Self {
            task_id: None,
            runtime: runtime.into(),
            input,
            title: None,
            labels: Labels::new(),
            secrets: None,
            not_before: None,
            priority: 0,
            timeout_ms: None,
            retry: None,
            idempotent: false,
            automatic: false,
        }
    }
}

impl Run {
    /// Whether its stand-in has it, and has not yet made anything of it.
    pub fn is_due(&self) -> bool {
        self.state == "due"
    }

    /// Names its command in another request.
    pub fn command(&self) -> CommandRef {
        CommandRef { task_id: self.task_id.clone(), command_id: self.command_id.clone() }
    }
}

/// Something that a calendar can hold besides a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CalendarTemplate {
    /// The primary stand-in reads the seven days before the run, and reports on them.
    WeeklyReview,
}
