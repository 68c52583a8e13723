//! Label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::Labels;
use super::validate::{is_label_key, is_label_value};

pub(crate) fn is_empty(selector: &LabelSelector) -> bool {
    selector.match_labels.iter().flatten().count()
        + selector.match_expressions.iter().flatten().count()
        == 0
}

pub(crate) fn is_valid(selector: &LabelSelector) -> bool {
    selector
        .match_labels
        .iter()
        .flatten()
        .all(|(key, value)| is_label_key(key) && is_label_value(value))
        && selector
            .match_expressions
            .iter()
            .flatten()
            .all(|expression| {
                let values = expression.values.as_deref().unwrap_or_default();
                let operands_fit = match expression.operator.as_str() {
                    "In" | "NotIn" => !values.is_empty(),
                    "Exists" | "DoesNotExist" => values.is_empty(),
                    _ => false,
                };
                operands_fit
                    && is_label_key(&expression.key)
                    && values.iter().all(|value| is_label_value(value))
            })
}

/// The empty selector matches everything.
pub(crate) fn matches(selector: &LabelSelector, labels: &Labels) -> bool {
    selector
        .match_labels
        .iter()
        .flatten()
        .all(|(key, value)| labels.get(key.as_str()).is_some_and(|own| **own == **value))
        && selector
            .match_expressions
            .iter()
            .flatten()
            .all(|expression| {
                let value = labels.get(expression.key.as_str()).map(|value| &**value);
                let listed = expression
                    .values
                    .iter()
                    .flatten()
                    .any(|listed| Some(listed.as_str()) == value);
                match expression.operator.as_str() {
                    "In" => listed,
                    "NotIn" => !listed,
                    "Exists" => value.is_some(),
                    "DoesNotExist" => value.is_none(),
                    _ => false,
                }
            })
}
