"""What a file that could not be read may be instead, and what to do about it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

_LOOKED_AT: Final = 2**16  # bytes
# The first that matches is named.
_OF_ANY_FILE: Final = {
    rb"\A(?:\x1f\x8b|BZh[1-9]1|\xfd7zXZ|\x28\xb5\x2f\xfd|[\s\S]{257}ustar)": (
        "an archive; unpack it and give the file or the folder"
    ),
    rb"\APK\x03\x04": "a ZIP archive or an Office file; give the configuration that is in it",
    rb"\A(?:%PDF|\{\\rtf)": "a formatted document; save the configuration as plain text",
    rb"(?i)<!doctype html|<html[\s>]": "a web page; download the raw file, after logging in",
    rb"\Aversion https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
    rb"(?m)^```": "Markdown; keep only what is between the ``` lines",
    rb"\A(?:diff --git |--- \S.*\n\+\+\+ )": "a patch; give the file that it changes",
    rb"\A(?:This is standby RM|Can not find any active RM)": (
        "the answer of a standby ResourceManager; ask the active one"
    ),
    rb"\bRemoteException\b": "an error from the ResourceManager; check the URL and your rights",
    rb'\A"<': "XML in the quotes of a JSON string; take them off with jq -r",
}
_OF_A_QUEUE_FILE: Final = {
    rb"schedulerInfo\b": (
        "the reply of /ws/v1/cluster/scheduler; give it to capsched explain --rm, "
        "or give capacity-scheduler.xml here"
    ),
    rb"mapred\.capacity-scheduler\.": (
        "Hadoop 1's configuration; YARN's names start with yarn.scheduler.capacity.root."
    ),
    rb'"isFinal" ?:|<source>(?:core|yarn)-default\.xml<': (
        "a reply of /conf without the scheduler's file; give capacity-scheduler.xml, "
        "or the reply of /ws/v1/cluster/scheduler-conf"
    ),
    rb'"[Cc]lassification" ?:': "EMR's classifications; give the list that has capacity-scheduler",
    rb"(?m)^ *yarn:\s+scheduler:\s": (
        "Hadoop's names split into nested keys; write each name whole, with its dots"
    ),
    rb"\{\{[^{}\n]{1,200}\}\}|\{%[- ]|<%[= -]|<#[a-z]": (
        "a template; render it first, as with helm template"
    ),
    rb"kueue\.x-k8s\.io/": "Kueue's manifests; write each ClusterQueue as a Volcano Queue",
    rb"(?m)^ *partitions:\s+- name:": "YuniKorn's configuration; restate it as the queue YAML",
    rb"(?m)^ *tiers:\s+- plugins:": (
        "Volcano's scheduler settings; give the output of kubectl get queues -o yaml"
    ),
    rb"(?m)^(?:PartitionName|SlurmctldHost)=": "slurm.conf; restate it as the queue YAML",
    rb'(?m)^(?:applications|nodes):|"(?:job\.id|apps)" ?:|\A; ': (
        "a workload; the queue file comes before it"
    ),
    rb"\A(?:[\w .\"-]{1,40}[,|\t]){2,}.*\n.*[,|\t]": (
        "a table of jobs; the queue file comes before it"
    ),
    rb"(?m)(?:^ *|:)\xc2\xa0": "text from a web page; replace its no-break spaces with plain ones",
}


def advice(content: bytes, others: Mapping[bytes, str] = _OF_A_QUEUE_FILE) -> str:
    """A clause for the end of an error, or nothing."""
    start, looks = content[:_LOOKED_AT], {**_OF_ANY_FILE, **others}
    found = (f". It looks like {what}" for look, what in looks.items() if re.search(look, start))
    return next(found, "")
