"""Generated edits, and what must hold of an edited file. Nothing here knows how editing works."""

import random
from difflib import SequenceMatcher

from capsched import InputError, load_config
from capsched.config.editing import edited

PREFIX = "yarn.scheduler.capacity."
HADOOPS = {
    "user-limit-factor": ["2", "0.75", "-1", ""],
    "minimum-user-limit-percent": ["25", "50", ""],
    "maximum-capacity": ["100", "97.5", ""],
    "maximum-am-resource-percent": ["0.35", ""],
    "ordering-policy": ["fair", "fifo"],
    "max-parallel-apps": ["7"],
    "disable_preemption": ["true", "false"],
    "state": ["stopped", ""],
    "user-settings.zoë.weight": ["1.5"],
    "acl_submit_applications": ["ann,b&b ops", "*"],
}
VOLCANOS = {
    "capacity": ["3w", "{cpu: 1, memory: 1536Mi}", "{cpu: 500m}"],
    "capability": ["{cpu: 6400, memory: 64Ti}", "{nvidia.com/gpu: 900}", ""],
    "guarantee": ["{cpu: 100m}", ""],
    "priority": ["7", ""],
    "reclaimable": ["true", "false"],
}
OF_THE_SCHEDULER = {
    "maximum-applications": "500",
    "maximum-allocation-mb": "262144",
    "preemption.max-wait-before-kill": "30s",
    "yarn.resourcemanager.monitor.capacity.preemption.observe_only": "true",
    "monitor.enable": "true",
}


def generated_overrides(source, dice):
    config = load_config(source)
    is_volcano = config.sources["root", "queues"][0].startswith("spec.")
    choices = VOLCANOS if is_volcano else HADOOPS
    leaves = [path for path, queue in config.root.walk() if queue.is_leaf]
    overrides = {}
    for key in dice.sample(list(choices), dice.randint(1, 3)):
        in_full = not is_volcano and dice.random() < 0.3 and key != "state"
        name = f"{PREFIX * in_full}{dice.choice(leaves)}.{key}"
        overrides[name] = dice.choice(choices[key])
    if not is_volcano and dice.random() < 0.3:
        overrides.update([dice.choice(list(OF_THE_SCHEDULER.items()))])
    return overrides


def lines_of(content):
    for encoding in ("utf-16", "utf-8"):
        if content.startswith((b"\xff\xfe", b"\xfe\xff")) or encoding == "utf-8":
            return content.decode(encoding, "surrogateescape").splitlines(keepends=True)
    raise AssertionError


def changed_lines(old, new):
    """Each place that differs, as the lines that went and the lines that came."""
    old, new = lines_of(old), lines_of(new)
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(old[a:b], new[c:d]) for step, a, b, c, d in steps if step != "equal"]


def check_edit(source, overrides, folder):
    """Whether the overrides were valid, and so there was something to judge."""
    try:
        wanted = load_config(source, overrides=overrides)
    except InputError:
        return False
    files = edited(source, overrides).files
    for stale in folder.iterdir():
        stale.unlink()
    for path, content in files.items():
        (folder / path.name).write_bytes(content)
    assert load_config(folder if source.is_dir() else folder / source.name) == wanted, overrides
    places = [each for path in files for each in changed_lines(path.read_bytes(), files[path])]
    # A setting may bring one more that it implies; a resource is a line, and a property four.
    assert len(places) <= 3 * len(overrides), (overrides, places)
    assert sum(len(came) for _, came in places) <= 12 * len(overrides), (overrides, places)
    if all(overrides.values()):
        assert sum(len(went) for went, _ in places) <= 5 * len(overrides), (overrides, places)
        assert not any("<!--" in line for went, _ in places for line in went[1:]), overrides
    for path, content in files.items():
        assert line_ends(content) <= line_ends(path.read_bytes()) or not line_ends(
            path.read_bytes()
        )
    return True


def line_ends(content):
    return {line[len(line.rstrip("\r\n")) :] for line in lines_of(content)} - {""}


def judge(source, folder, seeds):
    """How many edits were judged."""
    edits = (generated_overrides(source, random.Random(seed)) for seed in seeds)
    return sum(check_edit(source, overrides, folder) for overrides in edits)
