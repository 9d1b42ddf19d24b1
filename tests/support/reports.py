"""Writing a sweep's report, and sparing tests the drawing."""

import pytest

from cbjax.report import OutputFolder, files
from cbjax.sweep.reporting import report_of


def write_outputs(results, claims, out):
    with OutputFolder(out, "sweep", []) as folder:
        folder.write(report := report_of(results, claims))
    return report


@pytest.fixture
def undrawn(monkeypatch):
    def page_alone(report):
        return {files.PAGE: files.page(report, lambda picture: b"").encode()}

    monkeypatch.setattr(files, "drawn_files", page_alone)
