# One GPU cluster for two teams. Training is packed, and serving is spread over the nodes.
#
#   capsched check conf/placement/queues.yaml

resource-calculator: dominant
maximum-allocation: {memory: 512Gi, cpu: 64}
placement: pack

queues:
  training: {deserved: {nvidia.com/gpu: 40}, user-limit-factor: -1}
  serving: {deserved: {nvidia.com/gpu: 8}, user-limit-factor: -1, placement: spread}
