"""`capsched kubernetes`: the engine as a scheduler of pods. Its Python names are not public.

    objects/     the fields of Kubernetes' objects that scheduling reads
    decisions/   objects in, orders out, without I/O; `planner` is the way in
    client/      requests, watches and the Lease, on Kubernetes' own client
    executor     carries out the orders
    inspection   reads a cluster once, for `capsched explain`
    service      puts it all together, and starts afresh with each term as leader

The API server is the only store: all that is kept here can be rebuilt from its objects.
"""
