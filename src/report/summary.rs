//! One page: a row for each cluster, or for each operator and subject of one cluster.

use super::markdown::{self, code};
use super::terminal::{DIM, Page};
use crate::review::InCluster;
use crate::review::summary::{Admin, Extent, Line};
use crate::severity::Severity;
use crate::text::{counted, listed};

/// At the head of a report. With the headings and the key, that is under 45 lines.
const MOST_ROWS: usize = 38;

const KEY: &str = "Admin: is, can become, or maybe can. Findings: critical/high/medium/low.";

pub(crate) struct Summary<'a> {
    pub clusters: Vec<InCluster<'a, Vec<Line<'a>>>>,
    /// It is all of the report, and so leaves nothing out.
    pub is_whole: bool,
}

struct Table {
    headings: Vec<&'static str>,
    rows: Vec<Vec<String>>,
    /// The rows that are not shown.
    rest: usize,
}

fn extent(extent: &Extent) -> String {
    match extent.namespaces.len() {
        _ if extent.is_cluster_wide => "all".into(),
        0 if extent.is_by_name => "named".into(),
        0 => "-".into(),
        count => format!("{count} ns"),
    }
}

fn findings<'l, 'a: 'l>(lines: impl Iterator<Item = &'l Line<'a>> + Clone) -> String {
    let count = |severity| {
        lines
            .clone()
            .filter_map(|line| line.findings.get(&severity))
            .sum::<usize>()
            .to_string()
    };
    [
        Severity::Critical,
        Severity::High,
        Severity::Medium,
        Severity::Low,
    ]
    .map(count)
    .join("/")
}

fn row_of_line(line: &Line) -> Vec<String> {
    let admin = ["-", "maybe", "can", "is"][line.admin as usize];
    let workloads = line
        .workloads
        .iter()
        .map(|(kind, name)| format!("{kind}/{name}"));
    vec![
        line.operator.map_or_else(
            || listed(&line.subjects, 1),
            |operator| operator.name.clone(),
        ),
        line.operator
            .map(|operator| operator.version.clone())
            .unwrap_or_default(),
        extent(&line.scope),
        admin.into(),
        extent(&line.secrets),
        extent(&line.pods),
        findings([line].into_iter()),
        listed(workloads, 1),
    ]
}

fn row_of_cluster(cluster: &InCluster<Vec<Line>>) -> Vec<String> {
    let count = |is_one: &dyn Fn(&Line) -> bool| {
        cluster
            .item
            .iter()
            .filter(|line| is_one(line))
            .count()
            .to_string()
    };
    vec![
        cluster.cluster.unwrap_or("(loose files)").into(),
        count(&|line| line.operator.is_some()),
        count(&|line| line.operator.is_none()),
        format!(
            "{}+{}",
            count(&|line| line.admin == Admin::Is),
            count(&|line| line.admin == Admin::Can)
        ),
        count(&|line| line.secrets.is_cluster_wide),
        count(&|line| line.pods.is_cluster_wide),
        findings(cluster.item.iter()),
    ]
}

impl Summary<'_> {
    fn table(&self) -> (Table, &'static str) {
        let mut clusters: Vec<_> = self
            .clusters
            .iter()
            .filter(|one| !one.item.is_empty())
            .collect();
        let critical = |one: &&InCluster<Vec<Line>>| {
            one.item
                .iter()
                .filter_map(|line| line.findings.get(&Severity::Critical))
                .sum::<usize>()
        };
        clusters.sort_by_cached_key(|one| std::cmp::Reverse(critical(one)));
        let (headings, mut rows, key): (_, Vec<_>, _) = match clusters[..] {
            [] | [_] => (
                vec![
                    "Who", "Version", "Scope", "Admin", "Secrets", "Pods", "Findings", "Workload",
                ],
                clusters
                    .iter()
                    .flat_map(|one| &one.item)
                    .map(row_of_line)
                    .collect(),
                KEY,
            ),
            _ => (
                vec![
                    "Cluster",
                    "Operators",
                    "Others",
                    "Admins",
                    "Secrets",
                    "Pods",
                    "Findings",
                ],
                clusters.into_iter().map(row_of_cluster).collect(),
                "Admins: how many are + can become. Secrets, Pods: how many have them cluster-wide. Findings: \
                 critical/high/medium/low. For one cluster's page, add --cluster.",
            ),
        };
        let rest = if self.is_whole {
            0
        } else {
            rows.len().saturating_sub(MOST_ROWS)
        };
        rows.truncate(rows.len() - rest);
        let mut table = Table {
            headings,
            rows,
            rest,
        };
        for column in (1..table.headings.len()).rev() {
            if table
                .rows
                .iter()
                .all(|row| matches!(&*row[column], "" | "0/0/0/0"))
            {
                table.remove(column);
            }
        }
        (table, key)
    }

    pub(super) fn write(&self, page: &mut Page) {
        let (mut table, key) = self.table();
        if table.rows.is_empty() {
            return;
        }
        if !self.is_whole
            && table.headings.last() == Some(&"Workload")
            && !page.fits(&table.headings, &table.rows)
        {
            table.remove(table.headings.len() - 1);
        }
        page.table(&table.headings, &table.rows);
        if let Some(rest) = table.rest() {
            page.line(0, DIM, &rest);
        }
        page.line(0, DIM, key);
        page.gap();
    }

    pub(super) fn write_markdown(&self, out: &mut String) {
        let (table, key) = self.table();
        if table.rows.is_empty() {
            return;
        }
        let cell = |(heading, text): (&&str, &String)| match *heading {
            "Who" | "Cluster" | "Version" | "Workload" if !text.is_empty() => code(text),
            _ => markdown::text(text),
        };
        markdown::table(
            out,
            &table.headings,
            table
                .rows
                .iter()
                .map(|row| table.headings.iter().zip(row).map(cell).collect()),
        );
        for line in table.rest().into_iter().chain([key.into()]) {
            *out += &format!("{}\n\n", markdown::text(&line));
        }
    }
}

impl Table {
    fn remove(&mut self, column: usize) {
        self.headings.remove(column);
        for row in &mut self.rows {
            row.remove(column);
        }
    }

    fn rest(&self) -> Option<String> {
        (self.rest > 0).then(|| {
            format!(
                "and {}, which explain --summary lists",
                counted(self.rest, "milder row")
            )
        })
    }
}
