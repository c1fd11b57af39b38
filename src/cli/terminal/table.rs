//! Rows with their columns lined up. On a terminal they fit its width, and states are coloured.

use console::{Style, Term, measure_text_width};

use super::plain;

const GAP: &str = "  ";
/// No column is squeezed below this.
const NARROWEST: usize = 8;

/// A cell that is too wide goes on in further lines, so that every id can still be read whole.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| plain(&cell))).collect();
    let widest = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let mut widths: [_; COLUMNS] = std::array::from_fn(widest);
    if let Some((_, room)) = Term::stdout().size_checked() {
        squeeze(&mut widths, usize::from(room).saturating_sub(GAP.len() * COLUMNS.saturating_sub(1)));
    }
    rows.iter().map(|row| lines(row, &widths)).collect()
}

/// Takes from the widest columns until all fit in `room`.
fn squeeze(widths: &mut [usize], room: usize) {
    let fits = |cap: &usize| widths.iter().map(|width| width.min(cap)).sum::<usize>() <= room;
    let cap = (NARROWEST..=room).rev().find(fits).unwrap_or(NARROWEST);
    widths.iter_mut().for_each(|width| *width = cap.min(*width));
}

fn lines(row: &[String], widths: &[usize]) -> String {
    let wrap = |(cell, &width): (&'_ String, &usize)| match measure_text_width(cell) > width {
        true => textwrap::wrap(cell, width).into_iter().map(String::from).collect(),
        false => vec![cell.clone()],
    };
    let cells: Vec<Vec<_>> = row.iter().zip(widths).map(wrap).collect();
    let line = |number: usize| {
        let part = |((parts, whole), width): ((&Vec<String>, &String), &usize)| {
            let part = parts.get(number).map_or("", String::as_str);
            let padding = " ".repeat(width.saturating_sub(measure_text_width(part)));
            if part.is_empty() { padding } else { format!("{}{padding}", style_of(whole).apply_to(part)) }
        };
        cells.iter().zip(row).zip(widths).map(part).collect::<Vec<_>>().join(GAP).trim_end().to_owned() + "\n"
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

/// It takes effect only on a terminal, and not with `NO_COLOR`.
fn style_of(cell: &str) -> Style {
    match cell {
        "settled" | "succeeded" | "collecting" | "ok" => Style::new().green(),
        "awaiting_user" | "retrying" | "warning" => Style::new().yellow(),
        "failed" | "recovery_required" | "needs_attention" | "stalled" | "parked" | "paused" => Style::new().red(),
        _ => Style::new(),
    }
}
