# Moves the application of config/samples out of ash, and into birch.
apiVersion: golem.spot-os.io/v1alpha1
kind: EvacuationPlan
metadata:
  name: leave-ash
  namespace: shop
spec:
  from: ash # needed because the workload is in several clusters
  timeout: 5m
  sequential-juggle-map:
    shop/web: birch # or birch/NODE, for a workload that is not there yet
