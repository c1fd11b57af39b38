//! Finds groups and people, the owner among them.

use quittance_engine::machines::SmolStr;
use quittance_standins::provider::{
    Problem, ProviderError, ProviderResult, Resource, ResourcePage, ResourceQuery, Source,
};
use serde::Deserialize;

use super::{
    dws::{Dws, FIRST_PAGE, PAGE_SIZE, Paging},
    manifest::{CONTACT, GROUP},
    messages::Chat,
};

#[derive(Deserialize)]
struct Profiles {
    profiles: Option<Vec<Profile>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    profile: String,
    user_id: Option<String>,
    user_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Person {
    user_id: Option<String>,
    open_ding_talk_id: Option<SmolStr>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Groups {
    #[serde(flatten)]
    paging: Paging,
    groups: Option<Vec<Chat>>,
}

/// Messages name their sender by an id that a profile lacks, and that a search for the profile's name gives.
pub(super) async fn own_id(dws: &Dws<'_>) -> ProviderResult<SmolStr> {
    let profiles = dws.profiles::<Profiles>().await?.profiles.unwrap_or_default();
    let Some(own) = profiles.iter().find(|it| it.profile == dws.profile) else {
        let known: Vec<_> = profiles.iter().map(|it| &it.profile).collect();
        let message = format!("dws has no profile {:?}, only {known:?}; run `dws auth login`", dws.profile);
        return Err(ProviderError::new(Problem::AuthRequired, message));
    };
    let namesakes = people(dws, own.user_name.as_deref().unwrap_or_default()).await?.into_iter();
    let mut ids = namesakes.filter(|it| it.user_id.is_some() && it.user_id == own.user_id);
    ids.find_map(|it| it.open_ding_talk_id.filter(|id| !id.is_empty())).ok_or_else(|| {
        let message = "a search of contacts does not find the owner, so their own messages could not be told apart";
        ProviderError::new(Problem::SetupRequired, message)
    })
}

pub(super) async fn list(dws: &Dws<'_>, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
    let resource = |id: SmolStr, name: Option<String>| Resource {
        kind: query.kind.clone(),
        name: name.unwrap_or_else(|| id.to_string()),
        id,
    };
    match (query.kind.as_str(), query.query.trim()) {
        (CONTACT, "") => {
            let all = resource(Source::WILDCARD.into(), Some("All contacts, now and later".into()));
            Ok(ResourcePage { items: vec![all], next_cursor: None })
        }
        (CONTACT, words) => {
            let found = people(dws, words).await?.into_iter();
            let items = found.filter_map(|it| Some(resource(it.open_ding_talk_id?, it.name))).collect();
            Ok(ResourcePage { items, next_cursor: None })
        }
        (GROUP, words) if !words.is_empty() => {
            let cursor = query.cursor.as_deref().unwrap_or(FIRST_PAGE);
            let found: Groups =
                dws.read("groups", &[("words", words), ("limit", PAGE_SIZE), ("cursor", cursor)]).await?;
            let items = found.groups.into_iter().flatten().map(|it| resource(it.open_conversation_id.into(), it.title));
            Ok(ResourcePage { items: items.collect(), next_cursor: found.paging.after(cursor)? })
        }
        _ => {
            Err(ProviderError::new(Problem::SetupRequired, "DingTalk finds a group by name; give some of it as query"))
        }
    }
}

async fn people(dws: &Dws<'_>, words: &str) -> ProviderResult<Vec<Person>> {
    dws.read::<Option<_>>("people", &[("words", words)]).await.map(Option::unwrap_or_default)
}
