# With workload.yaml and history.swf, this makes each command print every key that it has.
maximum-am-resource-percent: 0.5
queues:
  prod:
    capacity: 50
    accessible-node-labels: {big: {capacity: 100}}
    user-limit-facter: 2 # draws a warning
  dev: {capacity: 50, maximum-capacity: 60}
