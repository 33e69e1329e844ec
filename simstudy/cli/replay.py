"""`simstudy replay`."""

import traceback
from pathlib import Path

import pandas as pd

from estimators.errors import InputError
from simstudy.config.build import describe_error
from simstudy.replays import replay as draw_again
from simstudy.report.terminal import print_note, print_table
from simstudy.storage.blocks import Incident
from simstudy.storage.folder import safe_name
from simstudy.storage.runs import failure_table, open_blocks, read_record
from simstudy.tables.write import write_csv


def replay(*, source: Path, replicate: int, trust: bool, out: Path) -> None:
    """Write one replicate's data, results and failures."""
    stored = open_blocks(source, read_record(source), replicate).incidents
    # Trying these again would end or stall this process too.
    failures = [i for i in stored if i.replicate == replicate and i.kind in ("crash", "timeout")]
    fatal = {incident.method for incident in failures}
    if "draw" in fatal:
        raise InputError(f"Drawing replicate {replicate} crashed its worker, so it has no data.")
    try:
        again = draw_again(source, replicate, trust=trust)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"The draw fails. {describe_error(error)}") from error
    for name, table in again.tables().items():
        write_csv(table, out / f"{safe_name(name)}.csv")
    results = []
    for method in (name for name in again.job.methods if name not in fatal):
        try:
            results.append(again.run(method))
        except (Exception, SystemExit) as error:
            message = f"{type(error).__name__}: {error}"
            failures.append(Incident(replicate, method, "error", message, traceback.format_exc()))
    write_csv(failure_table(failures), out / "failures.csv")
    if results:
        table = pd.concat(results)
        write_csv(table, out / "results.csv")
        print_table(table.iloc[:, 1:11], f"Replicate {replicate}", most=20)
    for failure in failures:
        print_note(f"{failure.method} failed: {failure.error}")
