//! Commenting, at most once.

use quittance_standins::provider::{
    Action, Delivered, Delivery, DeliveryError, Draft, Event, Problem, Provider, ProviderResult, REPLY, Source,
};
use serde_json::{Value, json};

use super::{
    fake::{
        Response,
        world::{ANN, Deed, OWNER, World},
    },
    rig::{Rig, encode},
};

on_both![
    a_reply_goes_to_its_own_thread_and_does_not_come_back,
    a_comment_is_not_only_to_the_sender,
    a_draft_that_could_not_be_posted_is_refused,
    only_a_refusal_counts_as_not_begun,
    a_draft_follows_a_rename_and_not_a_reused_name,
];

async fn draft(rig: &Rig, source: &Source, input: Value, original: Option<Event>) -> ProviderResult<Draft> {
    let action = if input.get("number").is_some() { "comment" } else { REPLY }.into();
    rig.provider.draft(&rig.account, &Action { source: source.clone(), action, input: encode(input), original }).await
}

async fn comment(rig: &Rig, text: &str) -> ProviderResult<Draft> {
    draft(rig, &rig.source, json!({"entityKind": "issue", "number": 1, "text": text}), None).await
}

async fn execute(rig: &Rig, source: &Source, draft: &Draft) -> Result<Delivered, DeliveryError> {
    let (source, payload) = (source.clone(), draft.payload.clone());
    rig.provider
        .execute(&rig.account, &Delivery { source, action: REPLY.into(), payload, key: "0".repeat(32).into() })
        .await
}

fn posted(rig: &Rig, number: u64) -> Vec<Deed> {
    rig.with(|world| {
        world.thread(number).records.iter().filter(|it| it.by == OWNER).map(|it| it.deed.clone()).collect()
    })
}

async fn a_reply_goes_to_its_own_thread_and_does_not_come_back(rig: Rig) {
    rig.with(|world| (world.issue(), world.change()));
    for (number, source) in [(1, rig.source.clone()), (2, rig.personal())] {
        rig.with(|world| world.pass(600));
        let mut connection = rig.connect_now(source.clone()).await;
        let event = connection.after(|world| (world.say(number, "Well?"), world.notify(number))).await.remove(0);
        let draft = draft(&rig, &source, json!({"text": "Yes & \"no\""}), Some(event)).await.unwrap();
        assert!(draft.only_to_sender && draft.recipients[0].contains(&format!("issues/{number}")));
        assert!(posted(&rig, number).is_empty());

        rig.with(|world| world.pass(90));
        let delivered = execute(&rig, &source, &draft).await.unwrap();

        assert_eq!(delivered.result.decode::<Value>().unwrap()["id"], rig.with(|world| world.last_id));
        assert!(posted(&rig, number) == [Deed::Comment("Yes & \"no\"".into())]);
        assert_eq!(connection.after(|world| world.notify(number)).await, []);
    }
}

async fn a_comment_is_not_only_to_the_sender(rig: Rig) {
    rig.with(World::issue);
    let draft = comment(&rig, "Hello").await.unwrap();
    assert!(!draft.only_to_sender && draft.content == "Hello");
}

async fn a_draft_that_could_not_be_posted_is_refused(rig: Rig) {
    assert_eq!(comment(&rig, "No such issue").await.unwrap_err().code, Problem::NotFound);
    rig.with(World::change);
    assert!(comment(&rig, "Not an issue").await.is_err());
    for text in [" \n", &"x".repeat(65_537)] {
        assert!(comment(&rig, text).await.unwrap_err().message.contains("65,536"));
    }
    assert_eq!(
        draft(&rig, &rig.source, json!({"text": "To whom?"}), None).await.unwrap_err().code,
        Problem::BadRequest
    );
}

async fn only_a_refusal_counts_as_not_begun(mut rig: Rig) {
    rig.with(World::issue);
    let draft = comment(&rig, "Once").await.unwrap();
    for (status, expected) in
        [(307, "no"), (403, "no"), (422, "no"), (429, "no"), (201, "yes"), (0, "?"), (303, "?"), (408, "?"), (502, "?")]
    {
        rig.hook(move |_, request, response| {
            if request.method == "POST" {
                *response =
                    Response { status, headers: vec![("location", request.url.to_string())], body: "<html>".into() };
            }
        });
        rig.requests();
        let outcome = match execute(&rig, &rig.source, &draft).await {
            Ok(_) => "yes",
            Err(DeliveryError::NotBegun(_)) => "no",
            Err(DeliveryError::Unknown(_)) => "?",
        };
        assert_eq!(outcome, expected, "{status}");
        assert_eq!(rig.requests().iter().filter(|(request, _)| request.method == "POST").count(), 1);
    }
    rig.fake.stop().await;
    assert!(matches!(execute(&rig, &rig.source, &draft).await, Err(DeliveryError::NotBegun(_))));
}

async fn a_draft_follows_a_rename_and_not_a_reused_name(rig: Rig) {
    rig.with(World::issue);
    let draft = comment(&rig, "Hello").await.unwrap();
    rig.with(|world| world.rename("moved/app"));
    execute(&rig, &rig.source, &draft).await.unwrap();
    rig.with(|world| (world.name, world.id) = ("acme/app".into(), 78));
    assert!(matches!(execute(&rig, &rig.source, &draft).await, Err(DeliveryError::NotBegun(_))));
    assert_eq!(posted(&rig, 1).len(), 1);
}

#[tokio::test]
async fn gitlabs_quick_actions_stay_text_and_the_draft_shows_how() {
    let rig = Rig::gitlab().await;
    rig.with(World::issue);
    let draft = comment(&rig, "/close\r\n/CL\rOSE \n/assign @ann\n/usr/bin and a /close").await.unwrap();
    assert_eq!(draft.content, "\\/close\n\\/CLOSE \n\\/assign @ann\n/usr/bin and a /close");
    execute(&rig, &rig.source, &draft).await.unwrap();
    assert!(posted(&rig, 1) == [Deed::Comment(draft.content)]);
}

#[tokio::test]
async fn the_reply_to_an_internal_note_is_internal() {
    let rig = Rig::gitlab().await;
    rig.with(World::issue);
    let event = rig.connect().await.after(|world| world.act(1, ANN, Deed::InternalComment("Hush".into()))).await.pop();
    let draft = draft(&rig, &rig.source, json!({"text": "Agreed"}), event).await.unwrap();
    assert!(draft.recipients[0].ends_with("as an internal note"));
    execute(&rig, &rig.source, &draft).await.unwrap();
    assert!(posted(&rig, 1) == [Deed::InternalComment("Agreed".into())]);
}
