//! The figures of all rounds, printed as a Markdown table of medians.

use std::fmt;

/// Something measured for both tools. Less is better.
pub struct Figure {
    pub name: &'static str,
    pub unit: Unit,
    /// What it is compared with.
    pub peer: &'static str,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Milliseconds,
    Nanoseconds,
    Bytes,
    Count,
    Factor,
    Percent,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At most this many times the peer's figure.
    Ratio(f64),
    /// At most this much, whatever the peer's figure.
    AtMost(f64),
    /// Zero in every round, whatever the peer's figure.
    Zero,
    /// Shown to put the other figures in context.
    None,
}

#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
}

struct Row {
    figure: Figure,
    ours: Vec<f64>,
    theirs: Vec<f64>,
}

impl Table {
    /// Adds a figure that has no peer.
    pub fn add_alone(&mut self, name: &'static str, unit: Unit, target: Target, ours: f64) {
        self.add(Figure { name, unit, peer: "", target }, ours, 0.0);
    }

    pub fn add(&mut self, figure: Figure, ours: f64, theirs: f64) {
        match self.rows.iter_mut().find(|row| row.figure.name == figure.name) {
            Some(row) => {
                row.ours.push(ours);
                row.theirs.push(theirs);
            }
            None => self.rows.push(Row { figure, ours: vec![ours], theirs: vec![theirs] }),
        }
    }
}

impl Row {
    fn cells(&self) -> [String; 6] {
        let Figure { name, unit, peer, target } = self.figure;
        let (ours, theirs) = (median(&self.ours), median(&self.theirs));
        let verdict = |met| if met { "met" } else { "MISSED" };
        [
            name.into(),
            unit.show(ours),
            if peer.is_empty() { String::new() } else { unit.show(theirs) },
            if theirs > 0.0 { format!("{:.2}", ours / theirs) } else { String::new() },
            match target {
                Target::Ratio(most) => format!("{most:.2}, {}", verdict(ours <= most * theirs)),
                Target::AtMost(most) => format!("{}, {}", unit.show(most), verdict(ours <= most)),
                Target::Zero => format!("0, {}", verdict(self.ours.iter().all(|&n| n == 0.0))),
                Target::None => String::new(),
            },
            peer.into(),
        ]
    }
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Seconds => format!("{value:.3} s"),
            Self::Milliseconds => format!("{value:.1} ms"),
            Self::Nanoseconds => format!("{value:.2} ns"),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Factor => format!("{value:.3}"),
            Self::Percent => format!("{value:.2}%"),
            Self::Count => format!("{value:.0}"),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let heading = ["Figure", "ringscope", "Peer", "Ratio", "Target", "The peer is"];
        let mut lines = vec![heading.map(String::from)];
        lines.extend(self.rows.iter().map(Row::cells));
        let widths: [usize; 6] = std::array::from_fn(|column| {
            lines.iter().fold(0, |width, line| width.max(line[column].len()))
        });
        lines.insert(1, widths.map(|width| "-".repeat(width)));
        for line in lines {
            for (cell, width) in line.iter().zip(widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}
