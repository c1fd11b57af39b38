//! Reads a crontab in the way that Vixie cron and its descendants do.

use std::collections::BTreeMap;

pub struct Job {
    pub expression: String,
    /// The column that a system crontab has before the command.
    pub user: Option<String>,
    pub command: String,
    /// What follows the first `%`.
    pub stdin: Option<String>,
    /// As the lines above it have set them.
    pub variables: BTreeMap<String, String>,
}

/// Each line that is meant as a job, by its number, or why it is not one.
pub fn jobs(crontab: &[u8], has_user_column: bool) -> Vec<(usize, Result<Job, String>)> {
    let text = String::from_utf8_lossy(crontab).replace("\r\n", "\n");
    let (mut variables, mut jobs, mut is_continued) = (BTreeMap::new(), Vec::new(), false);
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') {
            is_continued = false;
            continue;
        }
        let continues_another = std::mem::replace(&mut is_continued, ends_in_backslash(line));
        let joined = || "cron does not join lines at a backslash; write one line".to_owned();
        let job = match assignment(line) {
            _ if line.contains(char::REPLACEMENT_CHARACTER) => Err("it is not UTF-8 text".into()),
            Some((name, value)) => {
                variables.insert(name.to_owned(), value.to_owned());
                continue;
            }
            None if is_continued => Err(joined()),
            None => {
                job(line, has_user_column, &variables).map_err(|why| if continues_another { joined() } else { why })
            }
        };
        jobs.push((number, job));
    }
    jobs
}

fn ends_in_backslash(line: &str) -> bool {
    (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
}

/// `NAME = value`. Quotes around the value keep its spaces, and nothing in it is expanded.
fn assignment(line: &str) -> Option<(&str, &str)> {
    fn unquoted(text: &str) -> &str {
        let within = |quote| text.trim().strip_prefix(quote)?.strip_suffix(quote);
        within('"').or_else(|| within('\'')).unwrap_or(text.trim())
    }
    let (name, value) = line.split_once('=').map(|(name, value)| (unquoted(name), unquoted(value)))?;
    let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then_some((name, value))
}

fn job(line: &str, has_user_column: bool, variables: &BTreeMap<String, String>) -> Result<Job, String> {
    // A leading hyphen only keeps a job out of cronie's log.
    let mut rest = line.strip_prefix('-').unwrap_or(line);
    if !rest.starts_with(|letter: char| letter.is_ascii_digit() || matches!(letter, '*' | '@' | '~')) {
        return Err("it is neither a job, a comment nor NAME=value".into());
    }
    let count = if rest.starts_with('@') { 1 } else { 5 };
    let mut take_word = || {
        let (word, after) = rest.split_once(char::is_whitespace)?;
        rest = after.trim_start();
        Some(word.to_owned())
    };
    let too_short = "it needs five time fields, or one such as @daily, and then a command";
    let mut fields = (0..count).map(|_| take_word()).collect::<Option<Vec<_>>>().ok_or(too_short)?;
    let user = if has_user_column { Some(take_word().ok_or("it needs a user and then a command")?) } else { None };
    if rest.split_whitespace().next().is_some_and(is_time_field) {
        return Err("it has more time fields than cron takes, which is five".into());
    }
    match fields.as_mut_slice() {
        [nickname] if nickname.eq_ignore_ascii_case("@reboot") => {
            return Err("@reboot is not a time; leave it to cron or your service manager".into());
        }
        // cron wants both day fields to match whenever either begins with a star.
        [_, _, day, _, weekday]
            if day != "*" && weekday != "*" && (day.starts_with('*') || weekday.starts_with('*')) =>
        {
            weekday.insert(0, '+');
        }
        _ => {}
    }
    let (command, stdin) = split_at_percent(rest);
    Ok(Job { expression: fields.join(" "), user, command, stdin, variables: variables.clone() })
}

fn is_time_field(word: &str) -> bool {
    const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
    let is_value = |part: &str| {
        matches!(part, "*" | "?")
            || part.parse::<u16>().is_ok()
            || WEEKDAYS.iter().any(|day| part.eq_ignore_ascii_case(day))
    };
    word.split([',', '-', '/']).all(is_value)
}

/// An unescaped `%` ends the command. The rest is its standard input, in which each further one is a line break.
fn split_at_percent(text: &str) -> (String, Option<String>) {
    let (mut command, mut stdin, mut letters) = (String::new(), None::<String>, text.chars());
    while let Some(letter) = letters.next() {
        if letter == '%' && stdin.is_none() {
            stdin = Some(String::new());
            continue;
        }
        let part = stdin.as_mut().unwrap_or(&mut command);
        match letter {
            '\\' => match letters.next() {
                Some('%') => part.push('%'),
                escaped => part.extend(['\\'].into_iter().chain(escaped)),
            },
            '%' => part.push('\n'),
            _ => part.push(letter),
        }
    }
    (command, stdin.map(|input| if input.is_empty() || input.ends_with('\n') { input } else { input + "\n" }))
}
