//! Folder names in modified UTF-7 (RFC 3501, section 5.1.3).

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};

const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::IMAP_MUTF7, NO_PAD);

pub(super) fn encode(name: &str) -> String {
    let plain = |c: &char| matches!(c, ' '..='~');
    let chars: Vec<char> = name.chars().collect();
    let runs = chars.chunk_by(|a, b| plain(a) == plain(b)).map(|run| {
        let text = String::from_iter(run);
        if run.iter().all(plain) {
            text.replace('&', "&-")
        } else {
            format!("&{}-", BASE64.encode(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()))
        }
    });
    runs.collect()
}

pub(super) fn decode(name: &str) -> Option<String> {
    let mut runs = name.split('&');
    let mut text = runs.next()?.to_owned();
    for run in runs {
        let (encoded, plain) = run.split_once('-')?;
        let bytes = BASE64.decode(encoded).ok()?;
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
        text += &if encoded.is_empty() { "&".into() } else { String::from_utf16(&units).ok()? };
        text += plain;
    }
    Some(text)
}
