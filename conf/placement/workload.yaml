# Packing, selectors and topology.
#
#   capsched simulate conf/placement/queues.yaml conf/placement/workload.yaml --until 5m

nodes:
  - {name: east, count: 4, rack: /east, resources: &gpus {memory: 512Gi, cpu: 64, nvidia.com/gpu: 8}, labels: {model: h100}}
  - {name: west, count: 2, rack: /west, resources: *gpus, labels: {model: h100}}
  - {name: small, count: 2, resources: {memory: 128Gi, cpu: 32, nvidia.com/gpu: 4}, labels: {model: l4}}
  - {name: plain, resources: {memory: 256Gi, cpu: 64}}

applications:
  # It needs no GPU, so it keeps off the nodes that have some.
  - name: prepare
    queue: training
    tasks: [{count: 6, resources: {memory: 16Gi, cpu: 8}, duration: 1h}]

  # Both racks would do. It takes west, the tighter one, and leaves east for a larger gang.
  - name: finetune
    queue: training
    min-member: 2
    together: rack
    tasks: [{count: 2, resources: &worker {memory: 256Gi, cpu: 32, nvidia.com/gpu: 8}, duration: 2h}]

  # Two replicas on each of the small nodes.
  - name: chat
    queue: serving
    tasks: [{count: 4, resources: {memory: 16Gi, cpu: 4, nvidia.com/gpu: 1}, selector: {model: l4}}]

  - name: pretrain
    queue: training
    submit: 1m
    min-member: 4
    together: rack
    tasks: [{count: 4, resources: *worker, duration: 8h}]
