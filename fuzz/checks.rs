//! What must hold for any bytes. The fuzz targets and the seeded tests share it.

use rolecast::internals::{
    Authorizer, Baseline, Environment, Generated, Range, Surroundings, Syntax, findings, gained,
    judged_objects, parse_version, stream_of, yaml,
};

/// An outline misses no top-level key, and whatever parses is still text after writing and reading.
pub fn yaml(bytes: &[u8]) {
    for chunk in yaml::split(&yaml::decode_text(bytes)) {
        let outline = chunk.outline();
        let Ok(node) = chunk.parse() else { continue };
        for entry in node
            .entries()
            .iter()
            .filter(|entry| entry.key == "kind" || entry.key == "items")
        {
            let is_word = |text: &str| text.bytes().all(|b| b.is_ascii_alphabetic());
            let word = entry.node.as_str().filter(|text| is_word(text));
            let is_listed = |(key, value): &(&str, Option<&str>)| {
                *key == entry.key && (value.is_none() || word.is_none() || *value == word)
            };
            assert!(
                outline
                    .as_ref()
                    .is_none_or(|headings| headings.iter().any(is_listed)),
                "{:?}",
                chunk.text
            );
        }
        for text in node
            .entries()
            .iter()
            .filter_map(|entry| entry.node.as_str())
        {
            let mut written = String::new();
            yaml::write_document(&mut written, &yaml::Node::list([yaml::Node::text(text)]), 0);
            let read = yaml::split(&written)[0].parse().ok();
            assert_eq!(
                read.as_ref().and_then(|list| list.as_list()?[0].as_str()),
                Some(text)
            );
        }
    }
}

/// From text to reports. A policy gains nothing over itself.
pub fn manifests(bytes: &[u8]) {
    let Some(objects) = judged_objects(&yaml::decode_text(bytes)) else {
        return;
    };
    let written = stream_of(&objects, Generated { all: true }).concat();
    assert_eq!(yaml::split(&written).len(), objects.len() + 1);
    let baseline = Baseline::of_platform(true);
    let Ok(policy) = Authorizer::for_review(&objects, &baseline) else {
        return;
    };
    assert!(gained(&policy, &policy).is_ok_and(|gained| gained.is_empty()));
    let cluster = Surroundings {
        policy: &policy,
        environment: &Environment::default(),
    };
    assert!(findings(cluster, Some(cluster), &[]).is_ok_and(|audited| audited.findings.is_empty()));
}

/// The first line is a range and the second a version. Repeating an alternative changes nothing.
pub fn ranges(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (range, version) = text.split_once('\n').unwrap_or((&text, "1.2.3"));
    for syntax in [Syntax::Dependency, Syntax::Extension] {
        let contains =
            |range: &str| Some(Range::parse(range, syntax)?.contains(&parse_version(version)?));
        assert_eq!(contains(range), contains(&format!("{range} || {range}")));
    }
}
