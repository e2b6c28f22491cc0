# The namespace, and all that capsched may do. It can neither delete a pod nor change one's spec.
apiVersion: v1
kind: Namespace
metadata:
  name: capsched
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: capsched, namespace: capsched}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: capsched}
rules:
  # What it follows. A dry run needs only these.
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, csistoragecapacities, storageclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  # Binding, and finding out whether a binding that got no answer took effect
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Whether admission could refuse one pod of a gang, and not the others
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingwebhookconfigurations
    verbs: [list, watch]
  # Volumes that wait for their first consumer
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # Reclaim
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # Explanations
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues/status] # a PodGroup has no status subresource
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: capsched}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capsched}
subjects:
  - {kind: ServiceAccount, name: capsched, namespace: capsched}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: capsched-lease, namespace: capsched}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update] # of any --scheduler-name
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [capsched-past-use]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: capsched-lease, namespace: capsched}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capsched-lease}
subjects:
  - {kind: ServiceAccount, name: capsched, namespace: capsched}
---
# What fair-share queues remember from one leader to the next
apiVersion: v1
kind: ConfigMap
metadata: {name: capsched-past-use, namespace: capsched}
