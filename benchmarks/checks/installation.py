"""Install the committed project in a clean environment, and use it from outside the checkout.

    python -m benchmarks.checks.installation wheel|git [PYTHON]

The four guides are followed word for word, each in an empty folder, and every other command runs
once. Nothing may write into the installation, which is made read-only.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COHORT = "subjects=example:pbc_subjects visits=example:pbc_visits"
OTHERS = f"""```console
$ simstudy run replicates=10
$ simstudy fit model=cox data=example:heart "formula=age + surgery"
$ simstudy fit model=joint {COHORT} "marker=log_bili ~ time" hazard=age out=fit
$ simstudy predict source=fit {COHORT} landmarks=[1] horizon=3
```"""


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode or "Traceback" in done.stderr:
        sys.exit(f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}")


def follow(text: str, launcher: list[str], scripts: Path, folder: Path, **options) -> None:
    folder.mkdir()
    for language, code in re.findall(r"^```(python|console|yaml)\n(.*?)^```", text, re.M | re.S):
        if file := re.match(r"# file: (\S+)", code):
            (folder / file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            call(*launcher, scripts / "python", "-c", code, cwd=folder, **options)
        for line in re.findall(r"^\$ simstudy (.*)", code, re.M):
            call(*launcher, scripts / "simstudy", *shlex.split(line), cwd=folder, **options)


def main(source: str = "wheel", python: str = sys.executable) -> None:
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        scripts = top / "env" / ("Scripts" if os.name == "nt" else "bin")
        pip = (scripts / "python", "-m", "pip")
        call(python, "-m", "venv", top / "env")
        package = f"git+{ROOT.as_uri()}"
        if source == "wheel":
            call(*pip, "wheel", "--no-deps", "--wheel-dir", top, package)
            package = next(top.glob("*.whl"))
        call(*pip, "install", package)

        (top / "home").mkdir()
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        options = {"env": {**environment, "HOME": str(top / "home")}}
        installed = [path for path in (top / "env").rglob("*") if not path.is_symlink()]
        for path in installed:
            path.chmod(path.stat().st_mode & ~0o222)
        launcher = []
        if os.name == "posix" and os.geteuid() == 0:  # root ignores permissions unless told not to
            launcher = ["setpriv", "--bounding-set=-dac_override"]
        pages = {page.stem: page.read_text("utf-8") for page in ROOT.glob("docs/guide-*.md")}
        for title, text in {**pages, "other-commands": OTHERS}.items():
            follow(text, launcher, scripts, top / title, **options)
            print(f"{title}: works", flush=True)
        if {path for path in (top / "env").rglob("*") if not path.is_symlink()} != set(installed):
            sys.exit("Something was written into the installation.")


if __name__ == "__main__":
    main(*sys.argv[1:])
