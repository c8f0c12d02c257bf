#!/usr/bin/env bash
# Records what a release stores in the middle of its work: record.sh BINARY FOLDER
#
# It runs that release's own demo, with real control planes, and writes the objects of each cluster
# to FOLDER/CLUSTER.jsonl as the API servers return them. It needs jq.
set -euo pipefail
binary=$(realpath "$1")
folder=$2
here=$(dirname "$0")
system=kube-federation-system

log=$(mktemp)
"$binary" demo >"$log" &
demo=$!
trap 'kill "$demo"; wait; rm "$log"' EXIT
until grep -q "Ctrl-C" "$log"; do
  kill -0 "$demo"
  sleep 1
done
eval "$(grep -E '^  export (KUBECONFIG|PATH)=' "$log")"

store() {
  kubectl --cache-dir "$KUBECONFIG.cache" --namespace store "$@"
}

# Waits until a field of an object has a value.
await() {
  store wait --timeout 2m "--for=jsonpath={$1}=$2" "${@:3}"
}

"$binary" enable persistentvolumeclaims
store --namespace $system label kubefedclusters ash birch disk=fast
store create namespace store
store apply --server-side --filename "$here/before.yaml"
store wait --timeout 2m --for condition=Ready fdeploy/{checkout,search,cart} federatedsecret/keys hdpl/db
store wait --timeout 2m --for condition=Propagation federatedpersistentvolumeclaim/orders

# Two outputs of a Deployable.
store --context birch create secret generic db-login --from-literal word=open
store --context birch create serviceaccount db-client
store --context birch label secret/db-login serviceaccount/db-client core.hybridapp.io/output-of=db
store --context ash wait --timeout 2m --for create secret/db-login
store --context ash wait --timeout 2m --for create serviceaccount/db-client

# Two rollouts.
store patch fdeploy checkout --type json \
  --patch '[{"op": "replace", "path": "/spec/template/spec/template/spec/containers/0/image", "value": "checkout:2"}]'
store patch federatedsecret keys --type merge --patch '{"spec": {"template": {"stringData": {"word": "two"}}}}'
await .status.rollout.phase AwaitingPromotion fdeploy/checkout federatedsecret/keys

# A hold.
store --namespace $system label kubefedclusters birch disk-
await '.status.clusters[?(@.name=="birch")].status' RemovalHeld federatedpersistentvolumeclaim/orders
store --namespace $system wait --timeout 2m --for condition=RemovalsHeld kubefedclusters/birch

# An evacuation.
store create --filename - <<END
apiVersion: golem.spot-os.io/v1alpha1
kind: EvacuationPlan
metadata: {name: leave-ash}
spec: {from: ash, timeout: 876000h, sequential-juggle-map: {store/cart: birch}}
END
await '.status.moves[0].phase' Arriving evacuationplan/leave-ash
await '.status.clusters[?(@.name=="birch")].health' Progressing fdeploy/cart
await .status.unavailableReplicas 3 --context birch deployment/cart
store wait --timeout 2m --for condition=Ready hdpl/reports

objects() {
  store get --output json --show-managed-fields "$@" |
    jq --compact-output '.items[] | select(.metadata.name | IN("default", "kube-root-ca.crt") | not)'
}

mkdir -p "$folder"
{
  objects namespaces kube-system $system store
  objects --namespace $system kubefedconfigs,federatedtypeconfigs,kubefedclusters
  # The members' credentials are left out.
  objects --namespace $system secrets --selector fedhub.io/revision-of
  objects fedhub,controllerrevisions | jq --compact-output 'select(.metadata.namespace == "store")'
} >"$folder/hub.jsonl"
for member in ash birch cedar; do
  {
    objects --context $member namespaces kube-system store
    objects --context $member configmaps,secrets,serviceaccounts,persistentvolumeclaims,deployments
  } >"$folder/$member.jsonl"
done
