//! Starting and following operations: `fedhub evacuate`, `fedhub reload` and `fedhub moves`.

mod assign;
mod evacuate;
mod moves;
mod reload;
mod room;
mod run;
mod staying;
mod survey;

pub use self::evacuate::{Evacuate, Proposal, ProposedMove, plan_in};
pub use self::moves::{MoveRow, Moved};
pub use self::reload::{Reload, select_nodes};
pub use self::run::{Operation, Outcome, follow, submit};
pub use self::staying::Staying;
pub use self::survey::Survey;
use self::survey::title;
