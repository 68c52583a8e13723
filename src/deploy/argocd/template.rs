//! Fills an ApplicationSet's templates: by plain replacement, or as Go templates.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use foldhash::HashMap;
use gotmpl::{MissingKey, Template, TemplateError};
use serde_json::{Map, Value};

use super::functions::{self, Budget};
use super::generators::Parameters;
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::follow::unread;
use crate::deploy::json::{coerced_text, items};
use crate::diagnostic::{Diagnostic, message};
use crate::limits;

/// Passes through the loops of one template.
const MOST_ITERATIONS: u64 = 10_000;
const NO_VALUE: &str = "<no value>";

pub(super) struct Templates {
    pub are_go: bool,
    refuses_missing_keys: bool,
    budget: Budget,
    parsed: RefCell<HashMap<(String, bool), Rc<Template>>>,
}

struct Limited<'a>(String, &'a Budget);

impl fmt::Write for Limited<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        self.1.spend(text.len()).map_err(|_| fmt::Error)
    }
}

fn past_limit() -> Diagnostic {
    unread(message!(
        "its templates pass the limit of {} MiB",
        limits::EXPANDED_BYTES / limits::MIB
    ))
    .help("split the ApplicationSet")
}

fn map_strings(
    value: &Value,
    fill: &dyn Fn(&str) -> Result<String, Diagnostic>,
) -> Result<Value, Diagnostic> {
    Ok(match value {
        Value::String(text) => fill(text)?.into(),
        Value::Array(items) => items
            .iter()
            .map(|item| map_strings(item, fill))
            .collect::<Result<Value, _>>()?,
        Value::Object(entries) => {
            let filled = entries
                .iter()
                .map(|(key, value)| Ok((fill(key)?, map_strings(value, fill)?)));
            filled.collect::<Result<Map<_, _>, Diagnostic>>()?.into()
        }
        other => other.clone(),
    })
}

impl Templates {
    pub(super) fn of(spec: &Value) -> Self {
        Self {
            are_go: spec["goTemplate"] == true,
            refuses_missing_keys: items(&spec["goTemplateOptions"])
                .iter()
                .any(|option| option == "missingkey=error"),
            budget: Budget::new(limits::EXPANDED_BYTES),
            parsed: RefCell::default(),
        }
    }

    pub(super) fn charge(&self, bytes: usize) -> Result<(), Diagnostic> {
        self.budget.spend(bytes).map_err(|_| past_limit())
    }

    /// Every string in `template`. What an assumed cluster lacks becomes unknown.
    pub(super) fn fill(
        &self,
        template: &Value,
        parameters: &Parameters,
    ) -> Result<Value, Diagnostic> {
        let is_assumed = parameters
            .member
            .as_ref()
            .is_some_and(|member| member.is_assumed);
        let data = self
            .are_go
            .then(|| functions::from_json(&parameters.values));
        map_strings(template, &|text| match &data {
            Some(data) if is_assumed => {
                Ok(self.execute(text, data, false)?.replace(NO_VALUE, UNKNOWN))
            }
            Some(data) => self.execute(text, data, self.refuses_missing_keys),
            None => self.replace(text, &parameters.values, is_assumed),
        })
    }

    /// The same, but a string that needs other parameters stays as it is.
    pub(super) fn fill_or_keep(&self, template: &Value, parameters: &Parameters) -> Value {
        let data = self
            .are_go
            .then(|| functions::from_json(&parameters.values));
        let fill = |text: &str| match &data {
            Some(data) => self.execute(text, data, true),
            None => self.replace(text, &parameters.values, false),
        };
        map_strings(template, &|text| {
            Ok(fill(text).unwrap_or_else(|_| text.into()))
        })
        .unwrap_or_default()
    }

    /// A key that has no value stays as it is written.
    fn replace(
        &self,
        template: &str,
        values: &Value,
        is_assumed: bool,
    ) -> Result<String, Diagnostic> {
        let (mut filled, mut rest) = (String::new(), template);
        self.charge(template.len())?;
        while let Some((before, (key, after))) = rest
            .split_once("{{")
            .and_then(|(before, after)| Some((before, after.split_once("}}")?)))
        {
            let value = match values.get(key.trim()) {
                Some(value) => coerced_text(value),
                None if is_assumed && key.trim().starts_with("metadata.") => UNKNOWN.into(),
                None => format!("{{{{{key}}}}}"),
            };
            self.charge(value.len())?;
            filled.extend([before, &value]);
            rest = after;
        }
        Ok(filled + rest)
    }

    fn execute(
        &self,
        text: &str,
        data: &gotmpl::Value,
        is_strict: bool,
    ) -> Result<String, Diagnostic> {
        self.charge(text.len())?;
        if !text.contains("{{") {
            return Ok(text.into());
        }
        let mut output = Limited(String::new(), &self.budget);
        let result = self
            .parse(text, is_strict)
            .and_then(|template| template.execute_fmt(&mut output, data));
        result.map(|()| output.0).map_err(|error| match error {
            _ if self.budget.spend(0).is_err() => past_limit(),
            TemplateError::UndefinedFunction(name) => unread(message!(
                "its template calls {}, which rolecast does not have",
                name
            )),
            other => unread(message!(
                "its template cannot be filled in: {}",
                other.to_string()
            )),
        })
    }

    fn parse(&self, text: &str, is_strict: bool) -> Result<Rc<Template>, TemplateError> {
        let key = (text.to_owned(), is_strict);
        if let Some(known) = self.parsed.borrow().get(&key) {
            return Ok(known.clone());
        }
        // Templates that call each other can take exponential time, and write nothing.
        let mut actions = text
            .split("{{")
            .skip(1)
            .map(|action| action.trim_start_matches('-').trim_start());
        if actions.any(|action| action.starts_with("template") || action.starts_with("block")) {
            return Err(TemplateError::UndefinedFunction("template".into()));
        }
        let missing = if is_strict {
            MissingKey::Error
        } else {
            MissingKey::Invalid
        };
        let template = Template::new("")
            .missing_key(missing)
            .max_range_iters(MOST_ITERATIONS)
            .funcs(functions::all(&self.budget));
        let template = Rc::new(template.parse(text)?);
        self.parsed.borrow_mut().insert(key, template.clone());
        Ok(template)
    }
}
