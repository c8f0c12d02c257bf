//! Copies reach the clusters that an object selects.

use crate::harness::*;

#[test]
fn a_config_map_reaches_only_the_clusters_it_names() {
    let t = shared();
    let cedar = t.cedar.audit();

    let prices = t.hub.apply(
        "
        kind: FederatedConfigMap
        metadata: {name: prices}
        spec:
          placement: {clusters: [{name: ash}, {name: birch}]}
          template: {data: {apple: '3'}}",
    );

    prices.propagated();
    for member in [&t.ash, &t.birch] {
        let copy = member.object("ConfigMap", "prices").get();
        assert_eq!(copy["data"], json!({ "apple": "3" }));
    }
    t.barrier();
    assert!(!t.cedar.object("ConfigMap", "prices").exists());
    cedar.assert_quiet();
}
