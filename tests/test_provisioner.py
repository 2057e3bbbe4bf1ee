import json
import subprocess
import sys
from pathlib import Path

import nbformat


def test_a_kernel_starts_on_unix_sockets_and_removes_them(tmp_path):
    code = "import ipykernel; print(ipykernel.get_connection_info())"
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), tmp_path / "a.ipynb"
    )
    command = [
        sys.executable,
        "-m",
        "papermill",
        "a.ipynb",
        "b.ipynb",
        "-k",
        "python3",
        "-l",
        "python",
    ]
    subprocess.run(command, check=True, cwd=tmp_path)
    connection = json.loads(nbformat.read(tmp_path / "b.ipynb", 4).cells[0].outputs[0].text)
    prefix = Path(connection["ip"])
    assert connection["transport"] == "ipc"
    assert not list(prefix.parent.glob(f"{prefix.name}*"))
