from pathlib import Path

import nbclient
import nbformat
from test_compare import page_data

ROOT = Path(__file__).parents[2]


def test_the_notebook_goes_from_training_to_a_page():
    folder = Path("python/examples")
    folder.mkdir(parents=True)
    Path("trainer").symlink_to(ROOT / "trainer")
    notebook = nbformat.read(ROOT / folder / "from_training_to_a_page.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=folder)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    drawn = [output.data["text/html"] for output in outputs if "execution_count" in output]
    assert len(drawn) == 4 and all("<table" in html and "<img" in html for html in drawn)
    runs = page_data(folder / "results.html")["runs"]
    assert [run["status"] for run in runs] == ["finished"] * 9
    for run in runs:
        # Guessing gives 0.1.
        assert run["metrics"]["test_accuracy"] > 0.5 and run["metrics"]["top_eigenvalue"] > 0
        assert run["scans"] and run["draws"] and run["predictions"]["reliability"]
