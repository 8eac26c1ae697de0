import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx

from conftest import PACKAGE, PATIENCE


def test_the_readme_runs_on_the_built_wheel(api: httpx.Client, tmp_path: Path) -> None:
    def python(*arguments: str | Path) -> str:
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True, timeout=4 * PATIENCE
        ).stdout

    source = shutil.copytree(PACKAGE, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info"))
    before = set(source.rglob("*"))
    python("-m", "pip", "wheel", "--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", "direct", source)
    assert set(source.rglob("*")) == before
    python("-m", "build", "--no-isolation", "--outdir", "dist", source)
    shutil.rmtree(source)
    [wheel] = tmp_path.glob("dist/*.whl")
    # The current folder comes first on the path, ahead of an editable install.
    python("-m", "pip", "install", "--no-index", "--no-deps", "--target", ".", wheel)
    assert (tmp_path / "busq" / "py.typed").exists()
    assert Path(python("-c", "import busq; print(busq.__file__)").strip()).parent.samefile(tmp_path / "busq")

    examples = re.findall(r"```python\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert python("-c", example).splitlines() == re.findall(r"# prints (.*)", example)
