nodes:
  - {name: small, count: 4, resources: {memory: 8Gi, vcores: 8}}
  - {name: big, partition: big, resources: {memory: 8Gi, vcores: 8}}
applications:
  - name: brief
    user: ann
    queue: prod
    am: {memory: 1Gi, vcores: 1}
    tasks: [{resources: {memory: 1Gi, vcores: 1}, duration: 1m}]
  - {name: apart, user: ann, queue: prod, tasks: [{resources: {memory: 1Gi}, partition: big}]}
  - {name: greedy, user: bob, queue: dev, tasks: [{count: 40, resources: {memory: 1Gi}}]}
  - {name: too-wide, user: cy, queue: dev, min-member: 6, tasks: [{count: 6, resources: {memory: 4Gi}}]}
  - {name: astray, queue: nowhere, tasks: [{resources: {memory: 1Gi}}]}
