//! Keeps printed text from being taken for a command by a CI runner.
//!
//! GitHub obeys a line that starts with `::` and any `##[`; Azure Pipelines any `##vso[`. rolecast
//! prints none of these itself. The escape is the one of JSON and of YAML's double quotes, in which
//! such text always stands, so both read back unchanged.

use std::borrow::Cow;

use memchr::memmem;

pub(super) fn defused(text: &str) -> Cow<'_, str> {
    let has = |mark: &str| memmem::find(text.as_bytes(), mark.as_bytes()).is_some();
    if !has("##") && !has("::") {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("::") {
            safe.push_str(&line.replacen(':', "\\u003a", 1));
        } else {
            safe.push_str(line);
        }
    }
    Cow::Owned(
        safe.replace("##[", "#\\u0023[")
            .replace("##vso[", "#\\u0023vso["),
    )
}
