"""`cuvee export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from cuvee.cli import shared
from cuvee.errors import CuveeError
from cuvee.utils.files import expand_user_path, resolve_model_path
from cuvee.workflow.output_directory import check_output_paths


def export(
    model: shared.ModelArgument,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="Where to write the graph.")],
    force: shared.ForceOption = False,
) -> None:
    """Write a model as one ONNX graph, preprocessing included."""
    if out.suffix != ".onnx":
        raise CuveeError(f"--out must end in .onnx, which {out.name} does not.")
    check_output_paths([resolve_model_path(model)], [expand_user_path(out)], force)
    from cuvee.model.onnx.export import write_onnx
    from cuvee.model.serialization.model_file import read_model

    write_onnx(read_model(model), out)
    shared.print_to_stderr(f"Wrote {out}")
