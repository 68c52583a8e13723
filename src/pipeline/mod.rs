//! Runs the stages in order, for each of the three things that a command can want: the RBAC to
//! write, the RBAC to report on, and the RBAC of two sides to compare.

mod compare;
mod judge;
mod needs;
mod render;
mod rendered;
mod site;
mod state;
mod unread;

pub(crate) use compare::{Compared, Comparison, Reading, Rename, Sides, compare};
pub(crate) use judge::{Judged, Judgement, judge, judge_one};
pub(crate) use needs::{Needs, needs};
pub(crate) use render::{Destination, Rendered, render};
pub(crate) use site::Side;
pub(crate) use unread::UnreadEntry;
