"""`cuvee predict`"""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cuvee.cli import shared
from cuvee.utils.files import resolve_model_path
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.output_directory import check_output_directory


@shared.include_options(shared.declare_format_options)
def predict(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: Annotated[
        Path | None, Option(metavar="FILE", help=".csv, .tsv, .parquet or .xlsx; else CSV is printed.")
    ] = None,
    force: shared.ForceOption = False,
    threshold: shared.ThresholdOption = None,
    coverage: Annotated[float | None, Option(help="Of a regression's intervals; 0.9 by default.")] = None,
    explain: Annotated[bool, Option("--explain", help="Add the columns that moved each prediction most.")] = False,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN...", help="Of the input, write only these.")] = None,
    jobs: shared.JobsOption = -1,
    **shared_options: Any,
) -> None:
    """Add a model's predictions to each row of a table."""
    options = shared.build_read_options(shared_options)
    from cuvee.data.io.writer import encode_delimited, infer_output_format, write_table
    from cuvee.model.serialization.model_file import read_model
    from cuvee.workflow.predict import PredictOptions, predict_file

    owner = OutputOwner("predict", force)
    if out is not None:
        check_output_directory([resolve_model_path(model), table], out.parent, [out.name], owner)
        infer_output_format(out)
    saved = read_model(model)
    predict_options = PredictOptions(threshold, coverage, explain, n_jobs=jobs, retained_columns=keep)
    chunks = predict_file(saved, table, options, predict_options, shared.print_to_stderr)
    with closing(chunks):  # the generator holds the temporary copy of compressed or piped input
        if out is None:
            sys.stdout.buffer.writelines(encode_delimited(chunks))
        else:
            row_count = write_table(chunks, out, owner)
            shared.print_to_stderr(f"Wrote {row_count:,} rows to {out}")
