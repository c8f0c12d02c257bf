//! Overrides and templates made of the pieces most likely to trip a parser. `PROPTEST_CASES` and
//! `PROPTEST_RNG_SEED` choose a longer or another run.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::simulation::TEMPLATE;
use super::*;

const SEGMENTS: &str = "spec template containers metadata labels annotations name namespace kind \
    apiVersion replicas image 0 1 -1 -9 - 00 +1 [name=web] [name=] [=] [ ] [name=a]b] ~0 ~1 ~ ~2 é \
    9223372036854775807 -9223372036854775808 99999999999999999999 status stringData";
const EXPRESSIONS: &str = "cluster.name cluster.labels.region cluster.labels cluster x 1 0 -1 1e308 \
    9223372036854775807 'é' \"\" none true [ ] ( ) { } , . : + - * ** / // % ~ == in not if else is \
    |int |float |bool |upper |default('a') |replace('','aaaa') |tojson |length [0] [::0] [-9:] }} {{ {% %} {#";

fn pieces(all: &'static str, separator: &'static str) -> impl Strategy<Value = String> {
    let piece = select(Vec::from_iter(all.split_whitespace())).prop_map(str::to_owned);
    let piece = prop_oneof![12 => piece, 1 => any::<[char; 2]>().prop_map(String::from_iter)];
    prop::collection::vec(piece, 0..7).prop_map(move |pieces| pieces.join(separator))
}

fn operation() -> impl Strategy<Value = Value> {
    let start = select(vec![
        "/",
        "/",
        "/spec/template/spec/containers/",
        "/metadata/",
        "/spec/",
        "",
    ]);
    let values =
        yaml("[null, 7, text, [], [{name: web}], {}, {name: other}, {spec: 1, metadata: []}]");
    let value = prop_oneof![
        select(values.as_array().unwrap().clone()).prop_map(|value| ("value", value)),
        pieces(EXPRESSIONS, " ")
            .prop_map(|inner| ("valueTemplate", format!("{{{{ {inner} }}}}").into())),
    ];
    (select(vec!["add", "remove", "replace", "merge"]), start, pieces(SEGMENTS, "/"), value)
        .prop_map(|(op, start, rest, (field, value))| json!({"op": op, "path": format!("{start}{rest}"), field: value}))
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig::default();
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(8);
    }
    config.failure_persistence = None;
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_override_gives_the_same_object_or_a_short_message(
        operations in prop::collection::vec(operation(), 1..3),
    ) {
        let overrides = json!([{"clusterName": "ash", "clusterOverrides": operations}]);
        let spec = json!({"template": yaml(TEMPLATE), "overrides": overrides, "rollout": {}});
        let world = World::of("Deployment", &spec);
        world.blueprint.problems();
        match world.blueprint.rendering(&world.fleet["ash"]) {
            Ok(rendering) => {
                let copy = rendering.manifest(&marks(), None);
                let metadata = &copy["metadata"];
                prop_assert_eq!([&copy["kind"], &metadata["namespace"], &metadata["name"]], ["Deployment", "shop", "web"]);
                prop_assert_eq!(&metadata["labels"]["kubefed.io/managed"], "true");
            }
            Err(problem) => prop_assert!((1..=limits::MESSAGE_CHARS).contains(&problem.message.chars().count())),
        }
        prop_assert!(render(&world.blueprint, "birch").is_ok());
    }
}
