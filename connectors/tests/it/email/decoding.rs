//! Mail as it is really sent.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

const GBK: &[u8] = b"\xc4\xe3\xba\xc3";

fn typed(kind: &str, encoding: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("Content-Type: {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n").as_bytes(), body.as_ref()]
        .concat()
}

fn plain(body: impl AsRef<[u8]>) -> Vec<u8> {
    typed("text/plain", "8bit", body)
}

fn html(body: impl AsRef<[u8]>) -> Vec<u8> {
    typed("text/html", "8bit", body)
}

fn multipart(kind: &str, parts: &[Vec<u8>]) -> Vec<u8> {
    let boundary = &blake3::hash(&parts.concat()).to_hex()[..16];
    let parts = parts.iter().flat_map(|part| [format!("--{boundary}\r\n").as_bytes(), part, b"\r\n"].concat());
    let body: Vec<_> = parts.chain(format!("--{boundary}--\r\n").bytes()).collect();
    typed(&format!("multipart/{kind}; boundary={boundary}"), "8bit", body)
}

fn headed(header: impl AsRef<[u8]>, rest: Vec<u8>) -> Vec<u8> {
    [header.as_ref(), b"\r\n", &rest].concat()
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().chunks(57).map(|line| STANDARD.encode(line) + "\r\n").collect()
}

async fn events(mails: impl IntoIterator<Item = Vec<u8>>) -> Vec<Event> {
    let (dovecot, mut client) = connected().await;
    let files: Vec<_> = mails.into_iter().map(|mail| dovecot.deliver("me", mail)).collect();
    let events = client.collect().await;
    assert_eq!(events.len(), files.len());
    events
}

async fn assert_texts<const N: usize>(cases: [(Vec<u8>, &str); N]) {
    let (mails, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(events(mails).await.into_iter().map(|event| event.text).collect::<Vec<_>>(), expected);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn charsets_and_encodings_become_plain_text() {
    let charset = |name: &str, encoding, body: &[u8]| typed(&format!("text/plain; charset={name}"), encoding, body);
    assert_texts([
        (headed("Subject: =?gb2312?B?suLK1A==?=", charset("GB2312", "base64", b"xOO6ww==")), "测试\n\n你好"),
        (charset("gb2312", "8bit", b"\xe9\x46"), "镕"),
        (charset("\"GBK\"", "quoted-printable", b"=C4=E3=\r\n=BA=C3"), "你好"),
        (charset("big5", "8bit", b"\xa7\x41\xa6\x6e"), "你好"),
        (charset("Shift_JIS", "8bit", b"\x93\xfa\x96\x7b"), "日本"),
        (charset("iso-2022-jp", "7bit", b"\x1b$BF|K\\\x1b(B"), "日本"),
        (charset("iso-8859-1", "quoted-printable", b"caf=E9\r\n1 + 1 = 2, x=y"), "café\n1 + 1 = 2, x=y"),
        (charset("us-ascii", "8bit", "café".as_bytes()), "café"),
        (charset("unknown-8bit", "8bit", b"caf\xe9"), "café"),
        (plain(b"caf\xe9"), "café"),
        (charset("utf-8", "base64", b"aGkK\r\n-- \r\nA list's footer"), "hi\n-- \nA list's footer"),
        (headed([b"Subject: ", GBK].concat(), charset("gbk", "8bit", GBK)), "你好\n\n你好"),
        (headed("Subject: =?utf-8?Q?a_b?=\r\n =?UTF-8?B?w6k=?= 好", plain("x")), "a bé 好\n\nx"),
        (headed("Subject: =?utf-8?B?5L2g5Q==?=\r\n =?utf-8?B?pb0=?=", plain("x")), "你好\n\nx"),
        (headed("Subject: =?utf-8?Q?one=0D=0Aline=1B?=", plain("\x1b[2Jclean\x07")), "one line\n\n[2Jclean"),
        (headed("Subject: =?gbk?Q?=C4=E3=BA?= =?GBK?Q?=C3_!?= =?", plain("x")), "你好 ! =?\n\nx"),
        (headed("Subject: =?iso-2022-jp?B?GyRCRnwbKEI=?= =?iso-2022-jp?B?GyRCS1wbKEI=?=", plain("x")), "日本\n\nx"),
        (b"Subject: bare\n\nline\nfeeds\n".to_vec(), "bare\n\nline\nfeeds"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn html_keeps_its_words_lines_and_links() {
    let page = r#"<!DOCTYPE html><html><head><title>t</title></head><body><style type="text/css">p{color:red}</style>
        <!--[if mso]><b>old</b><![endif]--><div title="a>b">One&nbsp;&amp; <b>t</b>wo</div><div>3 < 4<br class="x">five</div>
        <table><tr><td>a</td><td>b</td></tr></table><script>alert(1)</script>
        <a href="https://example.test/?a=1&amp;b=2">Pay</a> R&D &#x4f60;<pre>x  y</pre>"#;
    assert_texts([
        (html(page), "One & two\n3 < 4\nfive\na b\nPay (https://example.test/?a=1&b=2) R&D 你\nx  y"),
        (html([b"<meta http-equiv=Content-Type content=\"text/html; charset=gb2312\"><p>", GBK].concat()), "你好"),
        (html("cut <a href=\"é"), "cut"),
        (multipart("alternative", &[plain("the plain one"), html("<p>the rich one")]), "the plain one"),
        (multipart("alternative", &[plain("\r\n"), html("<p>the rich one")]), "the rich one"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn enclosed_and_broken_mails_give_what_can_be_read() {
    let enclosed = |mail| typed("message/rfc822", "8bit", mail);
    let inner = headed("From: bo@example.test\r\nSubject: inner", plain("innermost"));
    let middle =
        headed("From: cy@example.test\r\nSubject: middle", multipart("mixed", &[plain("see"), enclosed(inner)]));
    let named = headed("Content-Disposition: attachment; filename*=utf-8''%E5%A5%BD.txt", plain("not this"));
    let deep = (0..90).fold(plain("the core"), |part, _| multipart("mixed", &[part]));
    let abyss = ["Content-Type: message/rfc822\r\n\r\n".repeat(7000).into_bytes(), plain("the floor")].concat();
    assert_texts([
        (
            multipart("mixed", &[plain("FYI"), enclosed(middle)]),
            "FYI\n\n[Enclosed mail from cy@example.test: middle]\n\nsee\n\n[Enclosed mail from bo@example.test: inner]\n\ninnermost",
        ),
        (
            multipart("mixed", &[named, typed("image/png; name=\"=?gbk?B?xOM=?=.png\"", "base64", "AAAA")]),
            "[Attachments, not downloaded: 好.txt, 你.png]",
        ),
        (typed("multipart/mixed; boundary=absent", "7bit", "no parts at all"), "no parts at all"),
        (typed("multipart/mixed; boundary=b", "7bit", "--b\r\n\r\nnever closed"), "never closed"),
        (typed("text/plain", "base64", "not base64 at all!"), "not base64 at all!"),
        (typed("multipart/mixed", "7bit", "no boundary"), "no boundary"),
        (multipart("mixed", &[plain("")]), ""),
        (typed("text", "7bit", "no subtype"), "no subtype"),
        (typed("text/enriched", "7bit", "enriched"), "enriched"),
        (typed("text/csv; name=a.csv", "7bit", "1,2"), "[Attachments, not downloaded: a.csv]"),
        (multipart("alternative", &[typed("text/calendar", "7bit", "BEGIN:VCALENDAR"), html("<p>come along")]), "come along"),
        (typed("text/plain", "quoted-printable", "caf=C3=A9 100=% so= \r\nft a=3Db =4"), "café 100=% soft a=b =4"),
        (typed("text/plain", "base64", "b25l!IHR3\r\nbyB0aHJl!\r\nZQ==\r\n"), "one two three"),
        (b"no header at all".to_vec(), "no header at all"),
        (b"Dear Mei,\r\n\r\nno header".to_vec(), "Dear Mei,\n\nno header"),
        (b"Subject: only a header".to_vec(), "only a header"),
        (b"\r\nonly a body".to_vec(), "only a body"),
        (headed("Subject: deep", deep), "deep\n\nthe core"),
        (abyss, "the floor"),
        (Vec::new(), "[This mail could not be read.]\n\n[The rest of this mail is left out.]"),
        (mail("sound").into(), "sound\n\nHello"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn text_after_a_huge_attachment_is_read_and_the_attachment_is_not() {
    let (dovecot, mut client) = connected().await;
    let huge = typed("application/pdf; name=big.pdf", "base64", base64(vec![7; 5 << 20]));
    dovecot.deliver("me", multipart("mixed", &[huge, plain("after it")]));
    assert_eq!(client.collect().await[0].text, "after it\n\n[Attachments, not downloaded: big.pdf]");

    drop(client);
    servers::until(|| dovecot.log().contains(" out="));
    let sent: usize = dovecot.log().split(" out=").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(sent < 10_000, "the server sent {sent} bytes");
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn whatever_is_too_long_is_cut_and_a_cut_body_says_so() {
    let long = "好".repeat(2000);
    let references: String = (0..3000).map(|number| format!("\r\n <{number}@{}>", "r".repeat(50))).collect();
    let events = events([
        typed("text/plain; charset=utf-8", "base64", base64("好".repeat(500_000))),
        html("<i></i>".repeat(50_000) + "unreached"),
        multipart("mixed", &vec![plain("part"); 500]),
        headed(
            format!("From: {long} <{}@example.test>\r\nSubject: {long}\r\nMessage-ID: <{long}>", "a".repeat(300)),
            plain("x"),
        ),
        headed(format!("In-Reply-To: <{}>\r\nReferences:{references}", "i".repeat(400)), plain("x")),
    ])
    .await;
    for event in &events[..3] {
        assert!(event.truncated && event.text.ends_with("[The rest of this mail is left out.]"));
    }
    assert_eq!(events[0].text.lines().next().unwrap(), "好".repeat((64 << 10) / 3));
    assert_eq!((events[3].sender_id.as_deref(), events[3].sender_name.as_deref()), (None, Some(&long[..255])));
    assert!(events[3].topic_id.is_some() && events[4].quoted_message_id.is_some());
    assert_eq!(events[4].topic_id.as_deref(), Some(format!("<0@{}>", "r".repeat(50)).as_str()));
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn the_mails_of_a_thread_share_its_root() {
    let long = "x".repeat(400);
    let headers = [
        "Message-ID: <a@x>".into(),
        "Message-Id: <b@x>\r\nIn-Reply-To: Ada's mail of Monday <a@x>".into(),
        "Message-ID: <c@x>\r\nIn-Reply-To: <b@x>\r\nReferences: <a@x>\r\n\t<b@x>".into(),
        "Subject: none".into(),
        format!("Message-ID: <{long}>"),
        format!("References: <{long}> <d@x>"),
    ];
    let events = events(headers.map(|header| headed(header, plain("x")))).await;
    let ids: Vec<_> =
        events.iter().map(|event| (event.topic_id.as_deref(), event.quoted_message_id.as_deref())).collect();
    let root = Some("<a@x>");
    assert_eq!(ids[..4], [(root, None), (root, root), (root, Some("<b@x>")), (None, None)]);
    assert!(ids[4].0.is_some() && ids[4] == ids[5]);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn mangled_mails_are_all_events() {
    let rich = html("<p>a &amp; <a href=\"http://x.test\">é</a><!-- c --><style>s</style>");
    let inner = typed(
        "message/rfc822",
        "8bit",
        headed("Subject: =?gbk?B?xOM=?=", typed("text/plain", "quoted-printable", "=C3=A9")),
    );
    let header = "From: \"A, b\" <a@x>\r\nReferences: <a@x> <b@x>";
    let sound = headed(header, multipart("mixed", &[rich, inner, typed("a/b; name*0=c; name*1=d", "base64", "AAAA")]));
    let mangle = |seed: u32| {
        let mut mail = sound.clone();
        for &[high, low, byte, kind] in blake3::hash(&seed.to_le_bytes()).as_bytes().as_chunks().0 {
            let at = usize::from(u16::from_le_bytes([low, high])) % mail.len();
            match kind % 3 {
                0 => mail[at] = byte,
                1 => mail[at] = b"\"()<>=?;\\\r\n&{"[usize::from(byte) % 13],
                _ => _ = mail.remove(at),
            }
        }
        mail
    };
    let events = events((0..400).map(mangle)).await;
    assert!(events.iter().all(|event| !event.text.contains("could not be read")));
}
