//! KubeFed's numbers, so that a takeover moves no Pod.

use std::cmp::Reverse;

use super::preference::{Award, Bid};

struct Player<'a> {
    index: usize,
    bid: &'a Bid<'a>,
    award: Award,
    /// Replicas that it was allowed to keep, which count against its share by weight.
    credit: i64,
    in_play: bool,
}

pub(crate) fn share_as_kubefed(
    total: i64,
    bids: &[Bid<'_>],
    rebalance: bool,
    key: &str,
) -> Vec<Award> {
    let players = bids.iter().enumerate().map(|(index, bid)| Player {
        index,
        bid,
        award: Award::default(),
        credit: 0,
        in_play: true,
    });
    let mut players: Vec<_> = players.collect();
    players.sort_by_cached_key(|it| (Reverse(it.bid.weight), fnv1(it.bid.name, key)));

    let mut pool = total;
    for player in &mut players {
        player.award.plan = player.bid.min.min(pool).min(player.room());
        pool -= player.award.plan;
    }
    for player in players.iter_mut().filter(|_| !rebalance) {
        let keeps = player.bid.current.min(player.bid.max).min(player.room());
        player.credit = (keeps - player.award.plan).clamp(0, pool);
        player.award.plan += player.credit;
        pool -= player.credit;
    }
    while pool > 0 && play_round(&mut players, &mut pool) {}

    players.sort_by_key(|player| player.index);
    let awards = players.iter().map(|player| Award {
        overflow: player
            .award
            .overflow
            .min(if rebalance { i64::MAX } else { pool }),
        ..player.award
    });
    awards.collect()
}

impl Player<'_> {
    fn room(&self) -> i64 {
        self.bid.capacity.unwrap_or(i64::MAX)
    }
}

/// Shares the pool out once by weight. Returns whether that changed anything.
fn play_round(players: &mut [Player<'_>], pool: &mut i64) -> bool {
    let weight = |player: &Player<'_>| u128::from(player.bid.weight.unsigned_abs());
    let weights: u128 = players.iter().filter(|it| it.in_play).map(weight).sum();
    if weights == 0 {
        return false;
    }
    let dealt = u128::from(pool.unsigned_abs());
    let share_of = |player: &Player<'_>| {
        i64::try_from((dealt * weight(player)).div_ceil(weights)).unwrap_or(i64::MAX)
    };
    // Rounds that credit pays for in full are all alike, and there can be billions of them.
    let playing = players.iter().filter(|player| player.in_play);
    let alike = playing
        .filter_map(|it| it.credit.checked_div(share_of(it)))
        .min()
        .unwrap_or(0);

    let mut changed = alike > 0;
    for player in players.iter_mut().filter(|player| player.in_play) {
        player.credit -= alike * share_of(player);
        let (before, share) = (player.award.plan, share_of(player).min(*pool));
        let paid = share.min(player.credit);
        player.credit -= paid;
        let mut count = before + share - paid;
        if count > player.bid.max {
            (count, player.in_play) = (player.bid.max, false);
        }
        if count > player.room() {
            player.award.overflow = count - player.room();
            (count, player.in_play) = (player.room(), false);
        }
        player.award.plan = count;
        *pool -= count - before;
        changed |= count > before || paid > 0;
    }
    changed
}

/// 32-bit FNV-1.
fn fnv1(cluster: &str, key: &str) -> u32 {
    (cluster.bytes().chain(key.bytes())).fold(2_166_136_261, |hash: u32, byte| {
        hash.wrapping_mul(16_777_619) ^ u32::from(byte)
    })
}
