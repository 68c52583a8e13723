//! A diagnostic's text, with the input's values kept apart from rolecast's own words.
//!
//! So a value can be made inert on a terminal, set as code in Markdown, or hidden under Argo CD,
//! and nothing has to find it in prose.

use std::borrow::Cow;
use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// rolecast's own words. Backticks mark code.
    Words(Cow<'static, str>),
    /// Text from the input, or from a program that read it.
    Value(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message(Vec<Part>);

/// Fills each `{}` of a template. Text counts as a value from the input unless it is in [`words`].
macro_rules! message {
    ($template:literal $(, $argument:expr)* $(,)?) => {{
        // Never run. It has the compiler count the arguments.
        let _ = || format!($template $(, stringify!($argument))*);
        #[allow(unused_imports)]
        use $crate::diagnostic::ToMessage as _;
        $crate::diagnostic::Message::fill($template, [$(($argument).to_message()),*])
    }};
}
pub(crate) use message;

/// Text that rolecast wrote itself, such as a kind that it knows or a limit.
pub(crate) fn words(text: impl Display) -> Message {
    Message(vec![Part::Words(text.to_string().into())])
}

/// The first dozen of `items`, and how many others there are.
pub(crate) fn values(items: impl IntoIterator<Item = impl Display>) -> Message {
    let mut items = items.into_iter();
    let first = items
        .by_ref()
        .take(12)
        .map(|item| item.to_string().to_message());
    let shown = Message::join(first, ", ");
    match items.count() {
        0 => shown,
        others => message!("{} and {} more", shown, others),
    }
}

impl Message {
    pub fn fill<const N: usize>(template: &'static str, arguments: [Message; N]) -> Self {
        let mut filled = Self::default();
        let mut arguments = arguments.into_iter();
        for piece in template.split("{}") {
            filled.append(piece.into());
            filled.append(arguments.next().unwrap_or_default());
        }
        filled
    }

    pub fn join(items: impl IntoIterator<Item = Message>, separator: &'static str) -> Self {
        let mut joined = Self::default();
        for item in items {
            if !joined.0.is_empty() {
                joined.append(separator.into());
            }
            joined.append(item);
        }
        joined
    }

    /// Neighbouring words become one part, so that a pair of backticks is never split.
    fn append(&mut self, more: Message) {
        for part in more.0 {
            match (self.0.last_mut(), part) {
                (Some(Part::Words(earlier)), Part::Words(next)) => earlier.to_mut().push_str(&next),
                (_, part) => self.0.push(part),
            }
        }
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn has_values(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Value(_)))
    }

    pub(super) fn redact(&mut self) {
        for part in &mut self.0 {
            if let Part::Value(value) = part {
                *value = "...".into();
            }
        }
    }
}

impl From<&'static str> for Message {
    fn from(text: &'static str) -> Self {
        Self(vec![Part::Words(text.into())])
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in &self.0 {
            match part {
                Part::Words(text) => f.write_str(text)?,
                Part::Value(value) => write!(f, "{value:?}")?,
            }
        }
        Ok(())
    }
}

/// What can fill a `{}` of [`message!`].
pub(crate) trait ToMessage {
    fn to_message(&self) -> Message;
}

impl ToMessage for str {
    fn to_message(&self) -> Message {
        Message(vec![Part::Value(self.into())])
    }
}

impl ToMessage for usize {
    fn to_message(&self) -> Message {
        words(self)
    }
}

impl ToMessage for Message {
    fn to_message(&self) -> Message {
        self.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redaction_hides_values_whatever_they_hold_and_keeps_own_words() {
        let mut message = message!(
            "key {} of {} has {} \"values\"",
            "a\"secret\\{}",
            words("Role"),
            2_usize
        );
        assert_eq!(
            message.to_string(),
            r#"key "a\"secret\\{}" of Role has 2 "values""#
        );
        message.redact();
        assert_eq!(message.to_string(), r#"key "..." of Role has 2 "values""#);
    }
}
