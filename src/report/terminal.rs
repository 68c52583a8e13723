//! Text for a terminal: its width, colour if wanted, and the input's text made inert.

use anstyle::{AnsiColor, Style};

use crate::diagnostic::Location;
use crate::severity::Severity;
use crate::text::printable;

#[derive(Clone, Copy)]
pub(crate) struct Look {
    pub has_colour: bool,
    pub width: usize,
    /// Nothing is cut short.
    pub is_verbose: bool,
}

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();

pub(crate) fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => AnsiColor::Magenta.on_default().bold(),
        Severity::High => RED.bold(),
        Severity::Medium => YELLOW.bold(),
        Severity::Low => CYAN.bold(),
    }
}

pub(crate) struct Page {
    text: String,
    pub look: Look,
}

/// Breaks only at spaces, since people search for a name and paste it.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let text = printable(text);
    if text.len() <= width {
        return vec![text.into()];
    }
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text, options)
        .into_iter()
        .map(String::from)
        .collect()
}

fn column_widths(headings: &[&str], rows: &[Vec<String>]) -> Vec<usize> {
    let width = |(column, heading): (usize, &&str)| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells
            .map(|cell| cell.chars().count())
            .fold(heading.len(), usize::max)
            .min(200)
    };
    headings.iter().enumerate().map(width).collect()
}

impl Page {
    pub(crate) fn new(look: Look) -> Self {
        Self {
            text: String::new(),
            look,
        }
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    /// Adds to the current line, without wrapping.
    pub(crate) fn put(&mut self, style: Style, text: &str) -> &mut Self {
        if self.look.has_colour && style != PLAIN {
            self.text
                .push_str(&format!("{style}{}{style:#}", printable(text)));
        } else {
            self.text.push_str(&printable(text));
        }
        self
    }

    pub(crate) fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// One empty line, unless this is the top.
    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// `lead`, then `text` wrapped so that it hangs under its own start.
    pub(crate) fn hanging(&mut self, (lead_style, lead): (Style, &str), style: Style, text: &str) {
        let padding = " ".repeat(lead.len());
        for (index, line) in wrap(text, self.look.width.saturating_sub(lead.len()))
            .iter()
            .enumerate()
        {
            if index == 0 {
                self.put(lead_style, lead)
            } else {
                self.put(PLAIN, &padding)
            }
            .put(style, line)
            .end_line();
        }
    }

    pub(crate) fn line(&mut self, indent: usize, style: Style, text: &str) {
        self.hanging((PLAIN, &" ".repeat(indent)), style, text);
    }

    /// One a line, under each other and never wrapped.
    pub(crate) fn names(&mut self, style: Style, lead: &str, names: &[impl ToString], most: usize) {
        let (padding, most) = (" ".repeat(lead.len()), self.most(most));
        for (position, name) in names.iter().take(most).enumerate() {
            self.put(DIM, if position == 0 { lead } else { &padding })
                .put(style, &name.to_string())
                .end_line();
        }
        if names.len() > most {
            self.line(lead.len(), DIM, &format!("and {} more", names.len() - most));
        }
    }

    /// How many items of a list to show.
    pub(crate) fn most(&self, usual: usize) -> usize {
        if self.look.is_verbose {
            usize::MAX
        } else {
            usual
        }
    }

    pub(crate) fn fits(&self, headings: &[&str], rows: &[Vec<String>]) -> bool {
        column_widths(headings, rows)
            .iter()
            .map(|width| width + 1)
            .sum::<usize>()
            <= self.look.width
    }

    /// The first column gives way if the page is too narrow, and a longer name then pushes its row.
    pub(crate) fn table(&mut self, headings: &[&str], rows: &[Vec<String>]) {
        let mut widths = column_widths(headings, rows);
        let gap = if widths.iter().map(|width| width + 2).sum::<usize>() <= self.look.width {
            2
        } else {
            1
        };
        if let [first, middle @ .., last] = &mut widths[..] {
            let others =
                middle.iter().map(|width| width + gap).sum::<usize>() + (*last).min(10) + gap;
            *first = (*first).min(self.look.width.saturating_sub(others).max(20));
        }
        let headings: Vec<String> = headings.iter().map(|heading| heading.to_string()).collect();
        for (style, row) in [(BOLD, &headings)]
            .into_iter()
            .chain(rows.iter().map(|row| (PLAIN, row)))
        {
            let (mut line, mut column) = (String::new(), 0);
            for (cell, width) in row.iter().zip(&widths) {
                line = format!("{line:column$}{cell} ");
                column += width + gap;
            }
            self.put(style, line.trim_end()).end_line();
        }
    }

    /// A place is never wrapped, so that it can be clicked.
    pub(crate) fn place(&mut self, indent: usize, at: &Location) {
        self.put(DIM, &format!("{:indent$}--> ", ""))
            .put(PLAIN, &at.to_string())
            .end_line();
        for link in at.chain() {
            self.put(
                DIM,
                &format!(
                    "{:indent$}    by {} {}, {}",
                    "", link.kind, link.name, link.at
                ),
            )
            .end_line();
        }
    }

    /// Two columns after a gutter. `right` has an entry for each line that it starts.
    pub(crate) fn columns(
        &mut self,
        (gutter_style, gutter): (Style, &str),
        (left, left_width): (&str, usize),
        right: &[(Style, String)],
    ) {
        let left = wrap(left, left_width);
        let right_width = self
            .look
            .width
            .saturating_sub(gutter.len() + left_width + 2);
        let right: Vec<(Style, String)> = right
            .iter()
            .flat_map(|(style, text)| {
                wrap(text, right_width)
                    .into_iter()
                    .map(|line| (*style, line))
            })
            .collect();
        let padding = " ".repeat(gutter.len());
        for index in 0..left.len().max(right.len()) {
            if index == 0 {
                self.put(gutter_style, gutter)
            } else {
                self.put(PLAIN, &padding)
            };
            self.put(
                PLAIN,
                &format!(
                    "{:left_width$}  ",
                    left.get(index).map_or("", String::as_str)
                ),
            );
            if let Some((style, line)) = right.get(index) {
                self.put(*style, line);
            }
            self.end_line();
        }
    }
}
