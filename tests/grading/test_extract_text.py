"""The text of real documents, extracted in a real box."""

import os
import threading

import pytest

from caliper_ci.grading.outputs import extract_texts
from caliper_ci.model import File
from caliper_ci.network.layout import Layout
from caliper_ci.sandbox.base import PYTHON
from caliper_ci.sandbox.local import open_local
from tests.support.documents import pdf, sheet, slides, word


@pytest.fixture
def box():
    environ = {"PATH": os.environ["PATH"]}
    with (
        open_local({}, Layout(), hidden=[], environ=environ, stopping=threading.Event()) as sandbox,
        sandbox.open([]) as box,
    ):
        yield box


def test_each_kind_gives_its_text_and_a_broken_file_gives_none(box):
    made = {"a.docx": word(), "b.XLSX": sheet(), "c.pptx": slides(), "d.pdf": pdf()}
    broken = {"cut.docx": word()[:500], "text.pdf": b"High water"}

    texts = extract_texts([File(*entry) for entry in (made | broken).items()], box, box.tool(PYTHON))

    assert {path: "High water" in text for path, text in texts.items()} == dict.fromkeys(made, True)
    assert "=1+1" in texts["b.XLSX"]
