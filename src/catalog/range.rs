//! Version ranges, in the two syntaxes that OLM uses.

use std::cmp::Ordering;

use semver::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// blang/semver: dependencies and `skipRange`.
    Dependency,
    /// Masterminds/semver: a ClusterExtension's `version`.
    Extension,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Tilde,
    Caret,
}

#[derive(Clone, Debug)]
struct Comparator {
    operator: Operator,
    /// With zeros for the parts that were left out or are wildcards.
    version: Version,
    /// How many of major, minor and patch were given.
    parts: usize,
}

/// Alternatives, each a list of comparators that must all hold.
#[derive(Clone, Debug)]
pub struct Range {
    syntax: Syntax,
    alternatives: Vec<Vec<Comparator>>,
}

/// A bundle's version, with or without a leading `v`.
pub fn parse_version(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

impl Range {
    pub fn parse(text: &str, syntax: Syntax) -> Option<Self> {
        let alternatives = text
            .split("||")
            .map(|alternative| comparators(alternative, syntax));
        Some(Self {
            syntax,
            alternatives: alternatives.collect::<Option<_>>()?,
        })
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            let admits_prereleases = self.syntax == Syntax::Dependency
                || all
                    .iter()
                    .any(|comparator| !comparator.version.pre.is_empty());
            (version.pre.is_empty() || admits_prereleases)
                && all.iter().all(|comparator| comparator.holds(version))
        })
    }
}

fn comparators(text: &str, syntax: Syntax) -> Option<Vec<Comparator>> {
    let separates = |c: char| c.is_ascii_whitespace() || (c == ',' && syntax == Syntax::Extension);
    let (mut rest, mut all) = (text.trim_ascii(), Vec::new());
    loop {
        let (symbol, operand) = rest.split_at(rest.find(|c| !"<>=!~^".contains(c))?);
        let operand = operand.trim_ascii_start();
        let (version, after) = operand.split_at(operand.find(separates).unwrap_or(operand.len()));
        all.push(Comparator::parse(
            operator(symbol, syntax)?,
            version,
            syntax,
        )?);
        if after.is_empty() {
            return Some(all);
        }
        rest = after.trim_start_matches(separates);
    }
}

fn operator(symbol: &str, syntax: Syntax) -> Option<Operator> {
    Some(match (symbol, syntax) {
        ("" | "=", _) | ("==", Syntax::Dependency) => Operator::Equal,
        ("!=", _) | ("!", Syntax::Dependency) => Operator::NotEqual,
        (">", _) => Operator::Greater,
        ("<", _) => Operator::Less,
        (">=", _) | ("=>", Syntax::Extension) => Operator::AtLeast,
        ("<=", _) | ("=<", Syntax::Extension) => Operator::AtMost,
        ("~" | "~>", Syntax::Extension) => Operator::Tilde,
        ("^", Syntax::Extension) => Operator::Caret,
        _ => return None,
    })
}

impl Comparator {
    fn parse(operator: Operator, text: &str, syntax: Syntax) -> Option<Self> {
        let is_extension = syntax == Syntax::Extension;
        let text = if is_extension {
            text.strip_prefix('v').unwrap_or(text)
        } else {
            text
        };
        let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let written: Vec<&str> = core.split('.').collect();
        let is_wildcard =
            |part: &&str| *part == "x" || (is_extension && matches!(*part, "X" | "*"));
        let parts = written
            .iter()
            .position(is_wildcard)
            .unwrap_or(written.len());
        let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let is_complete = is_extension || parts == 3 || (1..written.len()).contains(&parts);
        if written.len() > 3
            || !is_complete
            || !written
                .iter()
                .all(|part| is_number(part) || is_wildcard(part))
        {
            return None;
        }
        let number = |position: usize| {
            written[..parts]
                .get(position)
                .map_or(Some(0), |part| part.parse::<u64>().ok())
        };
        let version = Version::parse(&format!(
            "{}.{}.{}{suffix}",
            number(0)?,
            number(1)?,
            number(2)?
        ))
        .ok()?;
        Some(Self {
            operator,
            version,
            parts,
        })
    }

    fn holds(&self, version: &Version) -> bool {
        let base = &self.version;
        let whole = version.cmp_precedence(base);
        let by_first = |parts: usize| {
            [version.major, version.minor, version.patch][..parts]
                .cmp(&[base.major, base.minor, base.patch][..parts])
        };
        let as_given = if self.parts == 3 {
            whole
        } else {
            by_first(self.parts)
        };
        let shares = |parts: usize| whole.is_ge() && by_first(parts.min(self.parts)).is_eq();
        match self.operator {
            Operator::Equal => whole.is_ge() && as_given.is_eq(),
            Operator::NotEqual => as_given.is_ne(),
            Operator::Greater => as_given == Ordering::Greater,
            Operator::AtLeast => whole.is_ge(),
            Operator::Less => whole.is_lt(),
            Operator::AtMost => as_given.is_le(),
            // Upstream reads `~0.0.0` as any version.
            Operator::Tilde
                if self.parts == 3 && (base.major, base.minor, base.patch) == (0, 0, 0) =>
            {
                whole.is_ge()
            }
            Operator::Tilde => shares(2),
            Operator::Caret if base.major > 0 => shares(1),
            Operator::Caret if base.minor > 0 => shares(2),
            Operator::Caret => shares(3),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a range, the versions in it, and the versions just outside it.
    fn check(syntax: Syntax, rows: &[(&str, &str, &str)]) {
        for (text, inside, outside) in rows {
            let range = Range::parse(text, syntax).unwrap_or_else(|| panic!("{text} should parse"));
            for (versions, expected) in [(inside, true), (outside, false)] {
                for version in versions.split_whitespace() {
                    assert_eq!(
                        range.contains(&parse_version(version).unwrap()),
                        expected,
                        "{version} in {text}"
                    );
                }
            }
        }
    }

    #[test]
    fn extension_ranges_match_as_masterminds_does() {
        check(
            Syntax::Extension,
            &[
                ("1.2.3", "1.2.3 1.2.3+build", "1.2.4 1.3.0"),
                ("=v1.2.3", "1.2.3", "1.2.2"),
                ("1.2", "1.2.0 1.2.9", "1.1.9 1.3.0"),
                ("1.2.x", "1.2.0 1.2.9", "1.3.0"),
                ("~1.2", "1.2.9", "1.3.0"),
                ("~>1.2", "1.2.9", "1.3.0"),
                ("1", "1.0.0 1.9.0", "2.0.0"),
                ("~1", "1.9.0", "2.0.0 0.9.0"),
                ("*", "0.0.0 9.0.0", "1.0.0-rc.1"),
                ("~1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
                ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
                ("^0.2.3", "0.2.9", "0.3.0"),
                ("^0.0.3", "0.0.3", "0.0.4"),
                ("^0", "0.0.1 0.9.0", "1.0.0"),
                (">1.2", "1.3.0", "1.2.9"),
                (">1", "2.0.0", "1.9.9"),
                ("=>1.2", "1.2.0", "1.1.9"),
                ("<1.2", "1.1.9", "1.2.0"),
                ("<=1.2", "1.2.9", "1.3.0"),
                ("!=1.2.3", "1.2.4", "1.2.3"),
                ("!=1.2", "1.1.0 1.3.0", "1.2.5"),
                (">= 1.0, <2 || 3.x", "1.5.0 3.1.0", "2.0.0 1.5.0-rc.1"),
                (">=1.2.0-0 <2.0.0", "1.3.0-rc.1 2.0.0-rc.1", "2.0.0"),
            ],
        );
        for text in ["", "1.2 - 1.3", "latest", ">=", "1.2.3.4", "1,", "==1.0.0"] {
            assert!(Range::parse(text, Syntax::Extension).is_none(), "{text}");
        }
    }

    #[test]
    fn dependency_ranges_match_as_blang_does() {
        check(
            Syntax::Dependency,
            &[
                ("0.13.0", "0.13.0", "0.13.1"),
                (">=0.0.27 <=0.1.3", "0.0.27 0.1.3 0.1.0-rc.1", "0.1.4"),
                ("<2.0.0 || ==3.0.0", "2.0.0-rc.1 3.0.0", "2.0.0"),
                ("!1.0.0", "1.0.1", "1.0.0"),
                (">= 1.2.x", "1.2.0", "1.1.9"),
                ("1.x", "1.9.0", "2.0.0"),
            ],
        );
        for text in ["^1.0.0", "~1.0.0", ">=1.0", ">=1.0.0,<2.0.0", "v1.0.0", "*"] {
            assert!(Range::parse(text, Syntax::Dependency).is_none(), "{text}");
        }
    }
}
