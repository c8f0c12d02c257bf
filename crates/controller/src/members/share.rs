//! What each member may have in flight, so that the hub's memory does not grow with their sum.
//! Each has a share that a hung member cannot take from it.

use fedhub_client::{MEMBER_CONCURRENCY, PAGE_SIZE};

const ALL_REQUESTS: usize = 1000;
const ALL_LISTED: usize = 500;

/// How many requests each of so many `members` may always have under way.
pub(super) fn requests(members: usize) -> usize {
    (ALL_REQUESTS / members.max(1)).clamp(4, MEMBER_CONCURRENCY)
}

/// One member's places, which are more than its share while the others leave theirs unused.
#[derive(Default)]
pub(super) struct Places(usize);

impl Places {
    /// It keeps those that it is using, or its own stuck requests would fill what is left.
    pub fn grant(&mut self, members: usize, in_flight: usize, own: usize) -> usize {
        let share = requests(members);
        if in_flight < ALL_REQUESTS {
            self.0 = MEMBER_CONCURRENCY;
        } else if own < share {
            self.0 = share;
        }
        self.0.max(share)
    }
}

/// How many objects a page of its lists may have.
pub(super) fn page(members: usize) -> usize {
    (ALL_LISTED / members.max(1)).clamp(50, PAGE_SIZE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_has_more_than_its_share_while_there_is_room_or_it_is_using_them() {
        let mut places = Places::default();
        let turns = [(5000, 0), (5000, 6), (10, 0), (5000, 12), (5000, 1)];
        let granted = turns.map(|(in_flight, own)| places.grant(1000, in_flight, own));
        assert_eq!(granted, [4, 4, 16, 16, 4]);
    }
}
