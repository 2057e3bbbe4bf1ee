"""Execute chapters through papermill: `python book/execute.py [NAME ...]`, all by default.

The .py file is a chapter's source. Its .ipynb is rewritten with fixed cell ids and no timings,
so a rerun that changes nothing leaves no diff.
"""

import base64
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jupytext
import nbformat
import papermill

ROOT = Path(__file__).resolve().parent.parent
PICTURE = ROOT / "book" / "static" / "findings.png"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def execute(script: Path) -> None:
    notebook = jupytext.read(script)
    notebook.metadata = {"kernelspec": KERNEL}
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / "chapter.ipynb"
        nbformat.write(notebook, plain)
        done = papermill.execute_notebook(plain, None, cwd=ROOT, progress_bar=False)
    done.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for number, cell in enumerate(done.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                sys.exit(f"{script.name} would print this on its page:\n{output.text}")
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata["mystnb"] = {"image": {"alt": alt}}
                if script.stem == "index":  # the README shows the front page's picture
                    PICTURE.write_bytes(base64.b64decode(output.data["image/png"]))
    nbformat.write(nbformat.from_dict(done), script.with_suffix(".ipynb"))


if __name__ == "__main__":
    os.environ["JUPYTER_DEFAULT_PROVISIONER_NAME"] = "recsys-ipc"  # see recsys_book.provisioner
    scripts = [ROOT / "notebooks" / f"{name}.py" for name in sys.argv[1:]]
    scripts = scripts or sorted((ROOT / "notebooks").glob("*.py"))
    with ProcessPoolExecutor(2) as pool:
        for script, _ in zip(scripts, pool.map(execute, scripts), strict=True):
            print(f"Executed {script.stem}", flush=True)
