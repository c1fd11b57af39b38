//! The examples keep the contract, and the trial catches providers that do not.

#[path = "../../examples/logbook/provider.rs"]
mod example;

use std::{
    fs::File,
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use quittance_connectors::Program;
use quittance_engine::{Json, Timestamp, wall_clock};
use quittance_standins::provider::{
    Account, Action, Breach, Checked, Collected, Event, Manifest, Pagination, Problem, Provider, ProviderError,
    ProviderResult, Read, ReadPage, ReadSpec, ResourcePage, ResourceQuery, Rule, Source, Start, Trial, async_trait,
    literal,
};
use serde_json::json;

use self::example::Logbook;
use crate::programs::{account, delivery, empty, lines, python, source, value};

async fn try_logbook(provider: impl Provider) -> Result<(), Breach> {
    let folder = tempfile::tempdir().unwrap();
    let mut log = File::create(folder.path().join("pumps")).unwrap();
    let trial = Trial {
        account: account(json!({"folder": folder.path()}), ""),
        source: source("logbook", "log", "pumps"),
        events: 45,
        search: "pu".into(),
        read: provider.manifest().read.map(|_| literal(json!({"words": "trial"}))),
        wrong_source: source("logbook", "log", "../pumps"),
        wrong_account: Some(account(json!({"folder": folder.path().join("nowhere")}), "")),
    };
    trial.run(Arc::new(provider), async |text| writeln!(log, "{} 泵 {text}", wall_clock()).unwrap()).await
}

#[tokio::test]
async fn the_rust_example_keeps_the_contract() {
    try_logbook(Logbook).await.unwrap();
}

#[tokio::test]
async fn the_python_example_keeps_the_contract() {
    let (executable, _folder) = python("examples/logbook/logbook.py");
    try_logbook(Program::start(executable).await.unwrap()).await.unwrap();
}

#[tokio::test]
async fn the_python_example_sends_just_what_it_drafted() {
    let (executable, folder) = python("examples/logbook/logbook.py");
    File::create(folder.path().join("pumps")).unwrap();
    let provider = Checked::new(Arc::new(Program::start(executable).await.unwrap())).unwrap();
    let (me, pumps) = (account(json!({"folder": "."}), ""), source("logbook", "log", "pumps"));
    let original = Some(Event::new("7", "It leaks", Timestamp::default()));
    let reply =
        Action {
            source: pumps.clone(), action: "reply".into(), input: literal(json!({"text": "修好了"})), original
        };
    let draft = provider.draft(&me, &reply).await.unwrap();
    assert!(lines(&folder, "pumps.notes").is_empty());
    provider.execute(&me, &delivery(pumps, "reply", draft.payload)).await.unwrap();
    assert_eq!(lines(&folder, "pumps.notes"), [draft.content]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    ListsNothing,
    ReplaysHistory,
    StopsAtOnePage,
    SkipsAtPageEnds,
    NewestFirst,
    NewIdsEachTime,
    IdsByPlaceInPage,
    KeepsItsOwnProgress,
    ReadsMarkAsSeen,
    ReadIdsChange,
    AcceptsAnySource,
    StartsOverWhenLost,
    RetriesBadLogins,
}

/// The Rust example, with one flaw.
struct Flawed(Flaw, AtomicUsize);

#[async_trait]
impl Provider for Flawed {
    fn manifest(&self) -> Manifest {
        let read = ReadSpec { input_schema: empty(), item_schema: empty(), pagination: Pagination::None };
        Manifest { read: Some(read), ..Logbook.manifest() }
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        Logbook.check(account).await
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        let mut page = Logbook.list_resources(account, query).await?;
        page.items.retain(|_| self.0 != Flaw::ListsNothing);
        Ok(page)
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        if self.0 == Flaw::AcceptsAnySource { Ok(()) } else { Logbook.validate(account, source).await }
    }

    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start> {
        if self.0 == Flaw::ReplaysHistory {
            return Ok(Start { checkpoint: literal(json!({"lines": 0})), position: None });
        }
        Logbook.initialize(account, source).await
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        let mut page = match Logbook.collect(account, source, checkpoint).await {
            Err(error) if self.0 == Flaw::StartsOverWhenLost && error.code == Problem::CheckpointLost => {
                Logbook.collect(account, source, &literal(json!({"lines": 0}))).await?
            }
            Err(error) if self.0 == Flaw::RetriesBadLogins && error.code == Problem::SetupRequired => {
                return Err(ProviderError::passing(error.message, std::time::Duration::from_secs(1)));
            }
            other => other?,
        };
        let number = |event: &Event| event.id.parse::<usize>().unwrap();
        let events = (0..).zip(&mut page.events);
        match self.0 {
            Flaw::StopsAtOnePage => page.has_more = false,
            Flaw::SkipsAtPageEnds => drop(page.events.pop()),
            Flaw::NewestFirst => events.for_each(|(index, it)| it.at = Timestamp::from_unix_ms(99 - index)),
            Flaw::NewIdsEachTime => events.for_each(|(_, it)| it.id = self.1.fetch_add(1, SeqCst).to_string().into()),
            Flaw::IdsByPlaceInPage => events.for_each(|(index, it)| it.id = index.to_string().into()),
            Flaw::KeepsItsOwnProgress => page.events.retain(|it| self.1.fetch_max(number(it), SeqCst) < number(it)),
            Flaw::ReadsMarkAsSeen => page.events.retain(|it| self.1.load(SeqCst) < number(it)),
            _ => {}
        }
        Ok(page)
    }

    async fn read(&self, account: &Account, read: &Read) -> ProviderResult<ReadPage> {
        let now = Logbook.initialize(account, &read.source).await?.checkpoint;
        if self.0 == Flaw::ReadsMarkAsSeen {
            self.1.store(value(&now)["lines"].as_u64().unwrap() as usize, SeqCst);
        }
        let id = if self.0 == Flaw::ReadIdsChange { self.1.fetch_add(1, SeqCst) } else { 0 };
        Ok(ReadPage { items: vec![literal(json!({"id": id.to_string()}))], next_cursor: None })
    }
}

#[tokio::test]
async fn the_trial_names_the_rule_that_each_flaw_breaks() {
    for (flaw, rule) in [
        (Flaw::ListsNothing, Rule::Setup),
        (Flaw::ReplaysHistory, Rule::NoHistory),
        (Flaw::StopsAtOnePage, Rule::Paging),
        (Flaw::SkipsAtPageEnds, Rule::Paging),
        (Flaw::NewestFirst, Rule::Paging),
        (Flaw::NewIdsEachTime, Rule::StableIds),
        (Flaw::IdsByPlaceInPage, Rule::StableIds),
        (Flaw::KeepsItsOwnProgress, Rule::Repeatable),
        (Flaw::ReadsMarkAsSeen, Rule::Reads),
        (Flaw::ReadIdsChange, Rule::Reads),
        (Flaw::AcceptsAnySource, Rule::Errors),
        (Flaw::StartsOverWhenLost, Rule::Errors),
        (Flaw::RetriesBadLogins, Rule::Errors),
    ] {
        let breach = try_logbook(Flawed(flaw, AtomicUsize::new(0))).await.err();
        assert_eq!(breach.as_ref().map(|breach| breach.rule), Some(rule), "{flaw:?}: {breach:?}");
    }
}
