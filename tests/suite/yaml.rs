//! Reading as kubectl does, and writing what every reader reads back.

use base64::Engine;
use rolecast::internals::yaml::{self, Node};
use serde_json::Value;

use crate::support::*;

/// The cases that kubectl reads and rolecast refuses. None is something that people write.
const REFUSED: [&str; 17] = [
    "tabflow",
    "cmtnospace",
    "sq",
    "flowcolon2",
    "flowq2",
    "nel",
    "ls",
    "cmt-ls",
    "cmt-nel",
    "cmt-ps",
    "qnel",
    "anchorcolon",
    "aliaskey",
    "...bare",
    "...junk",
    "cr",
    "dedent",
];

pub fn read(bytes: &[u8]) -> Result<Vec<Value>, yaml::Error> {
    let text = yaml::decode_text(bytes);
    let documents = yaml::split(&text).into_iter().map(|chunk| {
        chunk
            .parse()
            .map(|node| serde_json::to_value(&node).unwrap())
    });
    documents
        .filter(|document| !matches!(document, Ok(Value::Null)))
        .collect()
}

/// JSON does not tell 1 from 1.0.
fn with_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(with_floats).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), with_floats(value)))
            .collect(),
        other => other.clone(),
    }
}

pub fn odd_inputs() -> Vec<(Value, Vec<u8>)> {
    let cases = include_str!("../data/yaml-as-kubectl-reads-it.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let bytes = |case: &Value| match case["text"].as_str() {
        Some(text) => text.into(),
        None => base64::engine::general_purpose::STANDARD
            .decode(text(&case["base64"]))
            .unwrap(),
    };
    cases.map(|case| (case.clone(), bytes(&case))).collect()
}

#[test]
fn odd_inputs_are_read_as_kubectl_reads_them_or_refused() {
    assert_eq!(odd_inputs().len(), 151);
    let mut wrong = Vec::new();
    for (case, bytes) in odd_inputs() {
        let actual = read(&bytes).map(|documents| {
            with_floats(
                &documents
                    .iter()
                    .map(|document| document["s"].clone())
                    .collect(),
            )
        });
        let is_refused = case["refused"] == true || REFUSED.contains(&text(&case["name"]));
        if actual.as_ref().ok() != (!is_refused).then(|| with_floats(&case["s"])).as_ref() {
            wrong.push(format!("{}: {actual:?}", case["name"]));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

pub fn awkward_text(random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 40] = [
        "y", "No", "on", "null", "~", "1e3", "0x1f", "089", "1_0", ".5", "12:30", "2024-1-1", "=",
        "<<", "*", "&a", "!", "- ", ": ", ":", "#", " ", "\n", "\r", "\t", "\0", "\\", "\"", "'",
        "---", "...", "\u{85}", "\u{2028}", "\u{feff}", "\u{7f}", "é", "😀", "{", "]", "word",
    ];
    let piece = |random: &mut fastrand::Rng| {
        if random.u8(..8) == 0 {
            random.char(..).to_string()
        } else {
            pick(random, &PIECES).into()
        }
    };
    (0..random.usize(..4)).map(|_| piece(random)).collect()
}

#[test]
fn any_string_survives_writing_and_reading() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let (key, value) = (awkward_text(&mut random), awkward_text(&mut random));
        let node = Node::map([(key.as_str(), Node::list([Node::text(&value)]))]);
        let (mut block, mut flow) = (String::new(), String::new());
        yaml::write_document(&mut block, &node, 0);
        yaml::write_flow(&mut flow, &node);
        let expected = serde_json::json!({&key: [&value]});
        assert_eq!(
            serde_yaml::from_str::<Value>(&block).unwrap(),
            expected,
            "{block}"
        );
        assert_eq!(
            serde_json::from_str::<Value>(&flow).unwrap(),
            expected,
            "{flow}"
        );
        assert_eq!(read(block.as_bytes()).unwrap(), [expected], "{block}");
    }
}
