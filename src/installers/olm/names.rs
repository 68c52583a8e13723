//! The hashes in OLM's names and labels.

use num_bigint::BigUint;
use serde::Serialize;
use sha2::{Digest, Sha224};

const DIGITS: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub(crate) const V0_RADIX: u32 = 62;
pub(crate) const V1_RADIX: u32 = 36;

/// Compact JSON with the escapes that Go adds for the sake of HTML.
fn go_json(value: &impl Serialize) -> String {
    let mut json = serde_json::to_string(value).unwrap_or_default();
    for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        if json.contains(special) {
            json = json.replace(special, &format!("\\u{:04x}", u32::from(special)));
        }
    }
    json
}

/// SHA-224 as one number, without padding, so that its length varies.
pub(crate) fn hash(text: &str, radix: u32) -> String {
    let digits = BigUint::from_bytes_be(&Sha224::digest(text)).to_radix_be(radix);
    digits
        .into_iter()
        .map(|digit| char::from(DIGITS[usize::from(digit)]))
        .collect()
}

/// The value of the label `olm.permissions.hash`.
pub(crate) fn label_hash(value: &impl Serialize) -> String {
    hash(&go_json(value), V0_RADIX)
}

pub(crate) fn hashed_name(base: &str, value: &impl Serialize, radix: u32) -> String {
    join(base, &hash(&(go_json(value) + "\n"), radix))
}

/// Upstream's test forgets the hyphen, so a name can have 64 characters. It trims nothing.
pub(crate) fn join(base: &str, suffix: &str) -> String {
    let kept = if base.len() + suffix.len() > 63 {
        62usize.saturating_sub(suffix.len())
    } else {
        base.len()
    };
    format!("{}-{suffix}", prefix(base, kept))
}

/// The first `bytes` bytes of `text`.
pub(crate) fn prefix(text: &str, bytes: usize) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(&text.as_bytes()[..bytes.min(text.len())])
}

/// The label that gathers an API's roles into its OperatorGroup's. `api` is `Kind.version.group`.
pub(crate) fn aggregation_label(api: &str, level: &str) -> String {
    let fnv1a = api.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("olm.opgroup.permissions/aggregate-to-{fnv1a:x}-{level}")
}

/// The resource of a kind that a bundle may ship.
pub(super) fn plural(kind: &str) -> String {
    match kind {
        "NetworkPolicy" => "networkpolicies".into(),
        "PriorityClass" => "priorityclasses".into(),
        _ => kind.to_lowercase() + "s",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::csv::Permission;
    use crate::rbac::Rule;

    // The expected values were produced by upstream's code.

    #[test]
    fn v0_hashes() {
        assert_eq!(
            hash("[]", V0_RADIX),
            "1OKVi3ybs4W8Y6M8q5uC9NGiaB4hseYuzcyLPA"
        );
        assert_eq!(
            hash("operators/global-operators/admin", V0_RADIX),
            "5UD4U2IfBGbw51Qy2Jaefk1uawvkj2OJILlc3w"
        );
        let names = [
            "<a>&b",
            "é/日本",
            "line\u{2028}sep",
            "tab\there",
            "q\"b\\",
            "no",
        ];
        let escaped = names
            .iter()
            .fold(Rule::new("", "secrets", "get"), |rule, name| {
                rule.named(name)
            });
        assert_eq!(
            label_hash(&[escaped]),
            "8VRGbbD8lnQaianHgxsr1wWARCS4XkE7WKf6Y0"
        );
        assert!(
            aggregation_label("CamelMonitor.v1alpha1.camel.apache.org", "view")
                .ends_with("-to-17d231536139679-view")
        );
    }

    #[test]
    fn v1_names_keep_upstreams_off_by_one() {
        let rules = Some([Rule::new("", "pods", "get").into()].into());
        let entry = Permission {
            service_account_name: "op".into(),
            rules,
        };
        let hash = "r8nuk4q6rkyntbiqzooqpxzxup0t7fbuvh2vxi4j55e";
        for (base, kept) in [
            ("demo.v1.0.0-op", "demo.v1.0.0-op"),
            ("demo-opera.v1.0.0-op", "demo-opera.v1.0.0-op"),
            ("demo-operator.v1.0.0-op", "demo-operator.v1.0."),
        ] {
            assert_eq!(
                hashed_name(base, &entry, V1_RADIX),
                format!("{kept}-{hash}")
            );
        }
        let without_rules = Permission {
            rules: None,
            ..entry
        };
        assert_eq!(
            hashed_name("d", &without_rules, V1_RADIX),
            "d-31ic9wg3ng2v9rlu45l9izcdbqtl68pygkncwtvg1cyd"
        );
    }
}
