//! Searching a folder, and reading one mail.

use std::time::UNIX_EPOCH;

use quittance_standins::provider::Read;

use super::*;

impl Client {
    async fn read(&self, query: Value, cursor: Option<String>) -> ProviderResult<(Vec<Value>, Option<String>)> {
        let read = Read { source: self.source.clone(), query: encode(query), cursor };
        let page = self.email.read(&self.account, &read).await?;
        Ok((page.items.iter().map(|item| item.decode().unwrap()).collect(), page.next_cursor))
    }

    async fn found(&self, query: Value) -> Vec<Value> {
        self.read(query, None).await.unwrap().0.iter().map(|item| item["subject"].clone()).collect()
    }
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn mail_is_found_by_time_sender_subject_and_text() {
    let (dovecot, client) = connected().await;
    assert!(client.found(json!({})).await.is_empty());
    let midnight = UNIX_EPOCH + Duration::from_secs(1_704_067_200);
    let long = format!("From: bo@example.test\r\nSubject: 季度报告\r\n\r\n{} needle", "hay ".repeat(1000));
    for (hour, mail) in [(0, mail("first")), (1, mail(r#"say "hi" \ OR ALL"#)), (2, long), (30, mail("last"))] {
        dovecot.deliver_at("me", "", midnight + HOUR * hour, mail);
    }
    let window = json!({"since": "2024-01-01T09:00:00+08:00", "before": "2024-01-01T02:00:00Z"});
    assert_eq!(client.found(window).await, [r#"say "hi" \ OR ALL"#]);
    assert_eq!(client.found(json!({"subject": r#""hi" \ OR ALL"#})).await, [r#"say "hi" \ OR ALL"#]);
    assert_eq!(client.found(json!({"from": "ada", "since": "2024-01-01T02:00:00Z"})).await, ["last"]);
    assert_eq!(client.found(json!({"from": "bo@", "subject": "报告", "text": "needle"})).await, ["季度报告"]);
    assert_eq!(client.found(json!({"since": "0001-01-01T00:00:00Z", "before": "9999-12-30T00:00:00Z"})).await.len(), 4);
    assert!(client.found(json!({"subject": "x\"\r\nx LOGOUT"})).await.is_empty());

    let listed = client.read(json!({"text": "needle"}), None).await.unwrap().0.remove(0);
    assert_eq!((listed["text"].as_str().unwrap().len(), &listed["truncated"]), (500, &json!(true)));
    let whole = client.read(json!({"id": listed["id"]}), None).await.unwrap().0.remove(0);
    assert!(whole["text"].as_str().unwrap().ends_with("needle") && whole["truncated"] == false);
    assert_eq!(dovecot.admin(&["mailbox", "status", "-u", "me", "unseen", "INBOX"]), "INBOX unseen=4");

    dovecot.admin(&["expunge", "-u", "me", "mailbox", "INBOX", "from", "bo@"]);
    assert_stops(&client.read(json!({"id": listed["id"]}), None).await.unwrap_err(), Problem::NotFound, "no longer");
    assert_stops(&client.read(json!({"id": "1:*"}), None).await.unwrap_err(), Problem::BadRequest, "two numbers");
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn pages_go_back_in_time_whatever_arrives_until_the_folder_is_renumbered() {
    let (dovecot, client) = connected().await;
    let subject = |number: u32| format!("{} {number}", if number.is_multiple_of(10) { "round" } else { "other" });
    (0..450).for_each(|number| _ = dovecot.deliver("me", mail(&subject(number))));
    let query = json!({"subject": "round"});
    let (mut items, first) = client.read(query.clone(), None).await.unwrap();
    assert_eq!(items.len(), 20);
    let mut cursor = first.clone();
    while cursor.is_some() {
        dovecot.deliver("me", mail("round, and late"));
        let (more, next) = client.read(query.clone(), cursor).await.unwrap();
        items.extend(more);
        cursor = next;
    }
    let subjects: Vec<_> = items.iter().map(|item| item["subject"].as_str().unwrap()).collect();
    assert_eq!(subjects, (0..45).rev().map(|tens| subject(tens * 10)).collect::<Vec<_>>());

    dovecot.admin(&["mailbox", "update", "-u", "me", "--uid-validity", "42", "INBOX"]);
    assert_stops(&client.read(query, first).await.unwrap_err(), Problem::NotFound, "renumbered");
    assert_stops(&client.read(json!({"id": items[0]["id"]}), None).await.unwrap_err(), Problem::NotFound, "renumbered");
}
