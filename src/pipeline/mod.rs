//! Runs the stages in order, for each of the three things that a command can want: the RBAC to
//! write, the RBAC to report on, and the RBAC of two sides to compare.

mod compare;
mod dropped;
mod gaps;
mod judge;
mod references;
mod render;
mod rendered;
mod site;
mod unread;

pub use compare::{Compared, Comparison, Reading, Sides, compare};
pub use judge::{Judgement, judge, judge_one};
pub use render::{Destination, Rendered, render};
pub use site::Side;
pub use unread::UnreadEntry;
