//! Starting and following operations: `fedhub evacuate`, `fedhub reload` and `fedhub moves`.

mod evacuate;
mod moves;
mod reload;
mod room;
mod run;
mod survey;

pub use evacuate::{Evacuate, Proposal, ProposedMove, plan_in};
pub use moves::{MoveRow, Moved};
pub use reload::{Reload, select_nodes};
pub use run::{Operation, Outcome, follow, submit};
pub use survey::Survey;
use survey::title;
