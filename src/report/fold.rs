//! Fits Markdown into a pull-request comment.

/// GitHub's limit, in characters. It is held in bytes here, which is stricter.
const LIMIT: usize = 65_536;
/// For the note that says what was folded, and for a line or two that a workflow adds.
const RESERVE: usize = 600;

/// A report whose parts come in the order of their importance.
pub(super) struct Document {
    pub head: String,
    parts: Vec<Part>,
}

struct Part {
    whole: String,
    folded: String,
}

impl Document {
    pub(super) fn new(head: String) -> Self {
        Self {
            head,
            parts: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, whole: String, folded: String) {
        self.parts.push(Part { whole, folded });
    }

    pub(super) fn add_heading(&mut self, heading: &str) {
        let line = format!("\n### {heading}\n\n");
        self.add(line.clone(), line);
    }

    pub(super) fn finish(self) -> String {
        let Self { mut head, parts } = self;
        let room = LIMIT - RESERVE;
        if head.len() + parts.iter().map(|part| part.whole.len()).sum::<usize>() <= room {
            head.extend(parts.iter().map(|part| &*part.whole));
            return tidy(&head);
        }
        if head.len() > room / 2 {
            let end = head.as_bytes()[..room / 2]
                .iter()
                .rposition(|&byte| byte == b'\n');
            head.truncate(end.unwrap_or_default());
            head += "\n\n(Cut short here.)\n\n";
        }
        // Up to half of the room is kept for the folded parts, so that each is at least named.
        let mut kept: usize = parts.iter().map(|part| part.folded.len()).sum();
        let (mut folded, mut dropped) = (0, 0);
        for part in &parts {
            kept -= part.folded.len();
            if dropped == 0 && head.len() + part.whole.len() + kept.min(room / 2) <= room {
                head += "\n";
                head += &part.whole;
            } else if dropped == 0 && head.len() + part.folded.len() <= room {
                head += &part.folded;
                folded += 1;
            } else {
                dropped += 1;
            }
        }
        tidy(&format!(
            "{head}\n> To fit a pull-request comment, {folded} of {} parts are folded to a line, and {dropped} are left \
             out. `--format json` has everything.\n",
            parts.len()
        ))
    }
}

fn tidy(text: &str) -> String {
    text.trim_end().replace("\n\n\n", "\n\n") + "\n"
}
