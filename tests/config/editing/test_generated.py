"""Generated edits of whole files: the meaning is that of `--set`, and few lines differ."""

from pathlib import Path

import pytest

from capsched import InputError, load_config
from capsched.config import editing
from tests.config.editing.judge import judge

CONF = Path(__file__).parents[3] / "conf"
EXAMPLES = [CONF / "capacity-scheduler.xml", CONF / "queues.yaml", CONF / "gpu-reclaim/queues.yaml"]
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("example", EXAMPLES, ids=["xml", "yaml", "volcano"])
def test_the_examples(example, saved_as, tmp_path, tmp_path_factory):
    source = tmp_path / example.name
    source.write_bytes(SAVED_AS[saved_as](example.read_text(encoding="utf-8")))
    assert judge(source, tmp_path_factory.mktemp("out"), range(12)) >= 5


def test_real_files(shared_data, tmp_path):
    judged = 0
    for source in [*shared_data.glob("yarn/*"), *shared_data.glob("volcano/queue*")]:
        try:
            load_config(source)
        except InputError:
            continue
        judged += judge(source, tmp_path, range(3))
    assert judged >= 60


def test_the_judge_sees_a_file_that_is_laid_out_anew(monkeypatch, tmp_path):
    edit = editing.edit_xml
    monkeypatch.setattr(editing, "edit_xml", lambda *given: edit(*given).replace(b"  <", b" <"))
    with pytest.raises(AssertionError):
        judge(EXAMPLES[0], tmp_path, range(3))
