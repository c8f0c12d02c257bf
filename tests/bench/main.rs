//! The benchmark: `cargo bench -p fedhub`. docs/performance.md says what each figure means.
//!
//! With `-- scale MEMBERS OBJECTS`, it runs one real hub against simulated members instead.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a run fails"
)]

mod figures;
mod fleet;
mod load;
mod rig;
mod scale;
#[path = "../simulated/mod.rs"]
mod simulated;
mod speed;
mod usage;

#[tokio::main]
async fn main() {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let number = |text: &str| text.parse().expect("a number");
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [] => speed::run(1000).await,
        ["speed", objects] => speed::run(number(objects)).await,
        ["scale", members, objects] => scale::run(number(members), number(objects)).await,
        _ => panic!("give nothing, `speed OBJECTS`, or `scale MEMBERS OBJECTS`"),
    }
}
