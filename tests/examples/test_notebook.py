"""The example notebook runs from top to bottom in a real kernel."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

pytestmark = pytest.mark.slow

NOTEBOOK = Path(__file__).parents[2] / "examples/notebook.ipynb"
# Progress bars are gone from the finished notebook, so the messages that draw them are noted too.
EXECUTE = """
import sys, nbclient, nbformat
class Client(nbclient.NotebookClient):
    def process_message(self, message, *rest):
        print(message["content"].get("data", {}).get("text/html", ""))
        return super().process_message(message, *rest)
nbformat.write(Client(nbformat.read(sys.argv[1], 4)).execute(), "ran.ipynb")
"""


def test_the_notebook_mends_a_failure_and_plots_the_result(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "MPLCONFIGDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    drawn = subprocess.check_output([sys.executable, "-c", EXECUTE, NOTEBOOK], cwd=tmp_path, text=True)
    assert 'Running <progress value="0" max="12">' in drawn
    cells = nbformat.read(tmp_path / "ran.ipynb", 4).cells
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    html = "".join(data.get("text/html", "") for data in outputs)
    assert html.index("9 of 12 tasks done") < html.index("12 of 12 tasks done")
    assert "<th>failed</th>" in html
    assert "<progress" not in html
    assert any("ZeroDivisionError" in data.get("text/plain", "") for data in outputs)
    assert any("image/png" in data for data in outputs)
