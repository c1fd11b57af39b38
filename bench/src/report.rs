//! The results, as Markdown.

use std::fmt;
use std::time::Duration;

use crate::cell::{Cell, Figures};
use crate::hardware::Hardware;
use crate::workload::STEPS;

pub const IN_FLIGHT: [usize; 3] = [ALONE, 64, BUSIEST];
const ALONE: usize = 1;
const BUSIEST: usize = 512;

/// The contender that the ratios are about; those whose names do not begin so are peers.
const SUBJECT: &str = "quittance";
/// Our three processes, and the peer that also has a server.
const REMOTE: [&str; 2] = ["quittance-rpc", "restate"];

/// The same pair on a workflow of several steps. They are no peers of the others.
const WORKFLOWS: [&str; 2] = ["quittance-10-steps", "restate-10-steps"];

pub struct Row {
    cell: Cell,
    figures: Figures,
}

impl Row {
    /// Keeps one whole round, the median by throughput (the slower of two), so a row's figures belong together.
    pub fn median(cell: Cell, mut rounds: Vec<Figures>) -> Self {
        rounds.sort_by(|a, b| a.per_second.total_cmp(&b.per_second));
        Self { cell, figures: rounds[(rounds.len() - 1) / 2] }
    }
}

pub struct Report {
    pub rows: Vec<Row>,
    pub hardware: Hardware,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| contender | in flight | per second | p50, ms | p99, ms | peak RSS, MiB | disk, B/operation |")?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|--:|")?;
        for row in &self.rows {
            writeln!(f, "{row}")?;
        }
        for ratio in [
            throughput_ratio(&self.rows),
            latency_ratio(&self.rows),
            remote_ratios(&self.rows),
            workflow_ratio(&self.rows),
        ]
        .into_iter()
        .flatten()
        {
            writeln!(f, "\n{ratio}")?;
        }
        write!(f, "\nHardware: {}.", self.hardware)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cell, figures } = self;
        write!(
            f,
            "| {} | {} | {:.0} | {:.3} | {:.3} | {:.1} | {:.0} |",
            cell.contender,
            cell.in_flight,
            figures.per_second,
            millis(figures.p50),
            millis(figures.p99),
            figures.peak_rss_bytes as f64 / f64::from(1 << 20),
            figures.disk_bytes_per_operation,
        )
    }
}

fn throughput_ratio(rows: &[Row]) -> Option<String> {
    let (subject, peers) = subject_and_peers(rows, BUSIEST)?;
    let peer = peers.max_by(|a, b| a.figures.per_second.total_cmp(&b.figures.per_second))?;
    let ratio = subject.figures.per_second / peer.figures.per_second;
    Some(format!("Commands/s at {BUSIEST} in flight: {ratio:.2}x the fastest peer's ({}).", peer.cell.contender))
}

fn latency_ratio(rows: &[Row]) -> Option<String> {
    let (subject, peers) = subject_and_peers(rows, ALONE)?;
    let peer = peers.min_by_key(|row| row.figures.p50)?;
    let ratio = subject.figures.p50.div_duration_f64(peer.figures.p50);
    Some(format!("Median latency at {ALONE} in flight: {ratio:.2}x the quickest peer's ({}).", peer.cell.contender))
}

fn remote_ratios(rows: &[Row]) -> Option<String> {
    let (busiest, alone) = (pair(rows, REMOTE, BUSIEST)?, pair(rows, REMOTE, ALONE)?);
    let (throughput, latency) =
        (busiest.0.per_second / busiest.1.per_second, alone.0.p50.div_duration_f64(alone.1.p50));
    Some(format!("With a remote worker: {throughput:.2}x Restate's commands/s, at {latency:.2}x its median latency."))
}

fn workflow_ratio(rows: &[Row]) -> Option<String> {
    let (ours, theirs) = pair(rows, WORKFLOWS, BUSIEST)?;
    let (steps, ratio) = (ours.per_second * STEPS as f64, ours.per_second / theirs.per_second);
    Some(format!("Workflows of {STEPS} steps at {BUSIEST} in flight: {steps:.0} steps/s, {ratio:.2}x Restate's."))
}

fn pair(rows: &[Row], names: [&str; 2], in_flight: usize) -> Option<(Figures, Figures)> {
    let [ours, theirs] =
        names.map(|name| rows.iter().find(|row| row.cell.contender == name && row.cell.in_flight == in_flight));
    Some((ours?.figures, theirs?.figures))
}

fn subject_and_peers(rows: &[Row], in_flight: usize) -> Option<(&Row, impl Iterator<Item = &Row>)> {
    let level = rows.iter().filter(move |row| row.cell.in_flight == in_flight);
    let subject = level.clone().find(|row| row.cell.contender == SUBJECT)?;
    Some((subject, level.filter(|row| !row.cell.contender.starts_with(SUBJECT) && row.cell.contender != WORKFLOWS[1])))
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each round is its operations a second and its median latency in milliseconds.
    fn row(contender: &str, in_flight: usize, rounds: &[(f64, u64)]) -> Row {
        let cell = Cell { contender: contender.to_owned(), in_flight, window: Duration::ZERO, scratch: "".into() };
        let figures =
            |&(per_second, p50)| Figures { per_second, p50: Duration::from_millis(p50), ..Figures::default() };
        Row::median(cell, rounds.iter().map(figures).collect())
    }

    #[test]
    fn each_ratio_sets_the_median_round_against_the_best_peer_at_its_level() {
        let rows = [
            row(SUBJECT, ALONE, &[(1000.0, 1)]),
            row(SUBJECT, BUSIEST, &[(9000.0, 1), (1000.0, 1), (6000.0, 1)]),
            row("quick", ALONE, &[(500.0, 2)]),
            row("quick", BUSIEST, &[(600.0, 1)]),
            row("wide", ALONE, &[(200.0, 5)]),
            row("wide", BUSIEST, &[(2000.0, 1)]),
        ];
        assert_eq!(throughput_ratio(&rows).unwrap(), "Commands/s at 512 in flight: 3.00x the fastest peer's (wide).");
        assert_eq!(latency_ratio(&rows).unwrap(), "Median latency at 1 in flight: 0.50x the quickest peer's (quick).");
        assert_eq!(throughput_ratio(&rows[..2]), None);
        assert_eq!(latency_ratio(&rows[2..]), None);
    }
}
